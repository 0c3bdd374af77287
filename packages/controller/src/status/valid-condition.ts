// The server refuses the whole list of conditions if one type or reason breaks the rules of `metav1.Condition`.

const rules = {
  type: { pattern: /^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?([A-Za-z0-9][-\w.]*)?[A-Za-z0-9]$/, maxLength: 316 },
  reason: { pattern: /^[A-Za-z]([\w,:]*\w)?$/, maxLength: 1024 },
};

/** Returns `text` if the server takes it, and otherwise its words in CamelCase: `rate-limited` gives `RateLimited`. */
export function toValidName(field: 'type' | 'reason', text: string): string {
  const { pattern, maxLength } = rules[field];
  if (text.length <= maxLength && pattern.test(text)) return text;
  // Decomposed, so that an accented letter keeps its base letter.
  const unaccented = text
    .slice(0, 4 * maxLength)
    .normalize('NFKD')
    .replace(/\p{M}/gu, '');
  const words = unaccented.match(/[A-Za-z0-9]+/g) ?? ['Unknown'];
  const name = words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join('');
  return name.replace(/^(?=\d)/, 'Code').slice(0, maxLength);
}
