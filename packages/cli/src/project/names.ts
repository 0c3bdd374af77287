const label = '[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?';

const forms = {
  label: [new RegExp(`^${label}$`), 'up to 63 lower-case letters, digits and "-"'],
  plural: [/^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/, 'a lower-case word such as websites'],
  // Room is left for suffixes such as "-webhook", as a Service's name has 63 characters at most.
  operator: [
    /^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$/,
    'up to 40 lower-case letters, digits and "-", starting with a letter',
  ],
  domain: [
    new RegExp(`^(?=.{1,180}$)${label}(\\.${label})+$`),
    'a lower-case DNS name with a dot, such as example.com',
  ],
  group: [
    new RegExp(`^(?=.{1,180}$)${label}(\\.${label})*$`),
    'a lower-case name such as web, or a whole group such as web.example.com',
  ],
  version: [/^v[1-9]\d{0,3}((alpha|beta)[1-9]\d{0,3})?$/, 'a version such as v1, v1alpha1 or v2beta3'],
  kind: [/^[A-Z][A-Za-z0-9]{0,56}$/, 'a CamelCase name of up to 57 letters and digits, such as Website'],
  image: [/^[\w][\w.\-/:@]*$/, 'an image reference such as registry.example.com/operator:1.0'],
} satisfies Record<string, [RegExp, string]>;

// An operator's name is its ClusterRole's and its package's, and starts its namespace's.
const reservedOperators = /^(admin|cluster-admin|edit|view|kube|keelson)$/;

/** Every name that reaches a path or a generated file passes here first. */
export function assertName(what: string, form: keyof typeof forms, value: unknown): asserts value is string {
  const [pattern, advice] = forms[form];
  if (typeof value !== 'string' || !pattern.test(value)) {
    throw new Error(`${what} is ${value === undefined ? 'missing' : JSON.stringify(value)}. Give ${advice}.`);
  }
  if (form === 'operator' && reservedOperators.test(value)) {
    throw new Error(
      `${what} is "${value}", under which the operator would replace a role, namespace or package that exists. Give a name such as ${value}-operator.`,
    );
  }
}

/** `HTTPRoute` becomes `http-route`. */
export function kebabCase(name: string): string {
  return name.replace(/([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])/g, '$1$3-$2$4').toLowerCase();
}
