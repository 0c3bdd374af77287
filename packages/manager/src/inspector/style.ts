export const style = `
:root {
  color-scheme: light dark;
  --text: #1c2128; --quiet: #59636e; --line: #d8dee4; --page: #f6f8fa; --card: #fff;
  --link: #0757ba; --good: #116329; --bad: #b3201f; --wary: #7d4e00;
}
@media (prefers-color-scheme: dark) {
  :root {
    --text: #e6edf3; --quiet: #9ba5b0; --line: #30363d; --page: #0d1117; --card: #161b22;
    --link: #6cb6ff; --good: #56d364; --bad: #ff8e86; --wary: #e3b341;
  }
}
body { margin: 0; font: 14px/1.5 system-ui, sans-serif; color: var(--text); background: var(--page); }
header { display: flex; flex-wrap: wrap; gap: 16px; align-items: center; padding: 10px 24px; background: var(--card); border-bottom: 1px solid var(--line); }
main { max-width: 1200px; margin: auto; padding: 0 24px 32px; }
h1 { margin: 20px 0 8px; font-size: 20px; overflow-wrap: anywhere; }
h2 { margin: 22px 0 8px; font-size: 15px; }
a { color: var(--link); }
code, pre { font: 12.5px/1.5 ui-monospace, monospace; overflow-wrap: anywhere; }
pre { margin: 4px 0 0; white-space: pre-wrap; }
time { white-space: nowrap; }
form { display: flex; flex-wrap: wrap; gap: 8px; margin-bottom: 8px; }
input, select, button { padding: 3px 10px; font: inherit; color: inherit; background: var(--card); border: 1px solid var(--line); border-radius: 6px; }
button, summary { cursor: pointer; }
.table, article { background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
.table { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 6px 12px; text-align: left; vertical-align: baseline; }
th { font-size: 12px; color: var(--quiet); white-space: nowrap; }
td { border-top: 1px solid var(--line); }
td a { overflow-wrap: anywhere; }
td:has(> a) { min-width: 14ch; }
td .message { display: block; min-width: 30ch; max-height: 9em; overflow: auto; }
article { margin: 10px 0; padding: 10px 16px; }
article h2 { margin: 0 0 6px; font-size: 14px; }
dl { display: grid; grid-template-columns: 80px minmax(0, 1fr); gap: 4px 12px; margin: 0; }
dt, summary { color: var(--quiet); }
dd, ul { margin: 0; padding: 0; list-style: none; overflow-wrap: anywhere; }
.home { margin-right: auto; font-weight: 600; color: inherit; text-decoration: none; }
.note { font-weight: normal; color: var(--quiet); }
h1 .note { font-size: 14px; }
.message { white-space: pre-wrap; overflow-wrap: anywhere; unicode-bidi: isolate; }
.badge { padding: 1px 8px; font-size: 12px; font-weight: 600; white-space: nowrap; color: var(--quiet); background: color-mix(in srgb, currentColor 11%, transparent); border-radius: 10px; }
.badge.good, #status { color: var(--good); }
.badge.bad, .lost #status { color: var(--bad); }
.badge.wary { color: var(--wary); }
.lost main { opacity: 0.55; }
`;
