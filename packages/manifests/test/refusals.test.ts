import assert from 'node:assert/strict';
import { readCrds } from '../src/index.js';
import { crdText, fileOf, treeOf } from './support.js';

const text = crdText();
const laughs = Array.from({ length: 12 }, (_, n) => `- &a${n + 1} [${`*a${n}, `.repeat(9)}]`).join('\n');

describe('a CRD file that is refused', () => {
  const cases: Record<string, [content: string | Buffer, message: RegExp]> = {
    'bad syntax in a later document': [
      `${text}---\na: 1\n\tb: 2\n`,
      /crd\.yaml:1[67]: this is not valid YAML/,
    ],
    'documents with no --- between': [text + text, /:15: the key "apiVersion" is on line 1 too.*---/],
    'a template': ['a: 1\nname: {{ .Values.name }}\n', /:2: a key is not text.*render it/],
    'an alias with no anchor': ['a: 1\nb: *c\n', /:2: this alias has no anchor/],
    'an alias inside its anchor': ['a: &a\n  b: *a\n', /:2: \*a is inside its own anchor/],
    'a merge of a scalar': ['a: 1\n<<: 2\n', /:1: .*Merge sources must be maps/],
    'a Markdown fence': ['```yaml\n' + text + '```\n', /:1: this is not valid YAML/],
    'a // comment': ['// A CRD\n{ "a": 1 }', /:1: this is not valid YAML/],
    'a non-breaking space after a key': [text.replace(': ', ':\u00A0'), /:1: this is not valid YAML/],
    'non-breaking indentation': ['a:\n\u00A0\u00A0b: 1', /:2: .*non-breaking/],
    'a default of another type': [
      crdText('Buoy', 'items: { type: string, default: off }'),
      /:13: .*"default" is false. Give text, in quotes/,
    ],
    'Latin-1': [Buffer.from(text, 'latin1'), /:11: this is not UTF-8/],
    'UTF-16 with no BOM': [Buffer.from(text, 'utf16le'), /:1: .*UTF-16 with a byte-order mark/],
    v1beta1: [text.replace('k8s.io/v1', 'k8s.io/v1beta1'), /:1: .*v1beta1, which Kubernetes 1.22 removed/],
    'no scope': [text.replace('  scope: Namespaced\n', ''), /:5: .*"scope" is missing. Give Namespaced/],
    'a wrong value that a merge brings in': [
      `x: &x\n  names: { kind: a/b }\n${text.replace(/names: .*/, '<<: *x')}`,
      /:2: .*"kind" is "a\/b"/,
    ],
    'a path for a group': [text.replace('group: ', 'group: ../'), /:5: .*"group" is "\.\.\/testing/],
    'a path for a kind': [text.replace('kind: Buoy', 'kind: a/b'), /:6: .*"kind" is "a\/b"/],
    'a path for a version': [text.replace('name: v1', 'name: ..'), /:9: .*"name" is "\.\."/],
    'a name that reads as true': [crdText('Buoy', 'required: [x, y]'), /:13: .*\["x",true\].*quotes/],
    'two forms of one CRD': [
      `${text}---\n${text.replace('Namespaced', 'Cluster')}`,
      /:16: buoys\.testing\.example\.com is defined differently at .*crd\.yaml:1\./,
    ],
    'too many bytes': [Buffer.alloc(16 * 1024 * 1024 + 1, '#'), /crd\.yaml is larger than .* 16 MiB/],
    'too many tokens': ['[' + '1,'.repeat(1_100_000), /crd\.yaml has more than .* 3000000 YAML tokens/],
    'deep nesting': [`a:\n  ${'['.repeat(100_000)}`, /:2: the nesting is deeper than .* 200/],
    'deep nesting through aliases': [
      `- &a ${'['.repeat(150)}${']'.repeat(150)}\n- ${'['.repeat(150)}*a${']'.repeat(150)}`,
      /:2: the nesting is deeper/,
    ],
    'aliases of aliases': [`- &a0 x\n${laughs}`, /:8: aliases expand to more than .* 16 MiB/],
    'aliases of an empty list': [`- &a0 []\n${laughs}`, /:8: aliases expand/],
    'merges of merges': [`- &a0 {}\n${laughs.replace(/\[.*\]/g, '{<<: $&}')}`, /:8: aliases expand/],
    'too many aliases': [`[&a 1${', *a'.repeat(10_001)}]`, /:1: there are more than 10000 aliases/],
    'too many uses of one anchor': [
      `[&a 1, &b [${'*a, '.repeat(200)}]${', *b'.repeat(200)}]`,
      /:1: .*Excessive alias count/,
    ],
    'deep nesting of block lists': [`${'- '.repeat(100_000)}a\n- b`, /:\d: the nesting is deeper/],
    'aliases of a long text': [`[&a ${'x'.repeat(100_000)}${', *a'.repeat(200)}]`, /:1: aliases expand/],
  };
  for (const [name, [content, message]] of Object.entries(cases)) {
    it(`has ${name}`, () => assert.rejects(readCrds([fileOf(content)]), message));
  }

  it("is not quoted, as it may hold a Secret's value", async () => {
    for (const value of [
      '*hunter2',
      '|hunter2',
      '>hunter2',
      '"a\\Uhunter22"',
      '"a\\xhu"',
      '[a]]hunter2',
      '@hunter2',
      '"a"hunter2',
    ])
      await assert.rejects(
        readCrds([fileOf(`stringData:\n  password: ${value}\n`)]),
        ({ message }: Error) => {
          assert.match(message, /crd\.yaml:2: /);
          assert.doesNotMatch(message.split('crd.yaml')[1]!, /hu/);
          return true;
        },
      );
  });

  it('is a kustomization with a remote resource', async () => {
    const folder = treeOf({ 'kustomization.yaml': '# CRDs\nresources: [https://example.com/a.yaml]' });
    await assert.rejects(readCrds([folder]), /kustomization\.yaml:2: .* is not a local file or folder/);
  });
});
