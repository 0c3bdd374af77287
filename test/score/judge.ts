// Runs the tools as an operator's author would: with default settings, and with no knowledge of the bug.
import type { TestEnvironment } from 'keelson/testing';
import { toolOfClass, type Bug, type Operator } from './cases.js';

const tools = ['explore', 'crash check'] as const;
type Tool = (typeof tools)[number];

const budget = Number(process.env.EXPLORE_BUDGET ?? 60_000);
// As in a scaffolded project's test, unless a budget is given.
const combine = process.env.EXPLORE_BUDGET !== undefined;
const linesShown = Number(process.env.SCORE_LINES ?? 8);
// Injected faults and planted bugs would fill the output with errors.
const logLevel = 'silent';

export class Judge {
  private readonly verdicts = new Map<Operator, Partial<Record<Tool, boolean>>>();

  constructor(private readonly env: TestEnvironment) {}

  /** The tools that reject this correct operator. */
  async findFalseAlarms(operator: Operator): Promise<Tool[]> {
    for (const tool of tools) await this.rejectsCorrect(tool, operator);
    return this.getFalseAlarms(operator);
  }

  /** The same, of the tools that have run on it so far. */
  getFalseAlarms(operator: Operator): Tool[] {
    return tools.filter((tool) => this.verdicts.get(operator)?.[tool]);
  }

  /** The tool that finds the bug. A rejection counts only if that tool passes the operator without the bug. */
  async find({ base, components, source, class: bugClass }: Bug): Promise<Tool | undefined> {
    const first = toolOfClass[bugClass];
    for (const tool of [first, ...tools.filter((each) => each !== first)])
      if (
        (await this.rejects(tool, { ...base, components, name: source })) &&
        !(await this.rejectsCorrect(tool, base))
      )
        return tool;
    return undefined;
  }

  private async rejectsCorrect(tool: Tool, operator: Operator): Promise<boolean> {
    const verdicts = this.verdicts.get(operator) ?? {};
    this.verdicts.set(operator, verdicts);
    return (verdicts[tool] ??= await this.rejects(tool, operator));
  }

  private async rejects(tool: Tool, operator: Operator): Promise<boolean> {
    const start = performance.now();
    const say = (verb: string) =>
      console.log(`  ${tool} ${verb} ${operator.name} (${Math.round((performance.now() - start) / 1000)} s)`);
    try {
      await this.run(tool, operator);
      say('passes');
      return false;
    } catch (error) {
      say('rejects');
      const lines = (error instanceof Error ? error.message : String(error)).split('\n').filter(Boolean);
      for (const line of lines.slice(0, linesShown)) console.log(`    | ${line.slice(0, 240)}`);
      return true;
    }
  }

  private async run(tool: Tool, operator: Operator): Promise<void> {
    const { components, sample, setUp, externalState, fixed } = operator;
    if (tool === 'explore') {
      await this.env.explore({ components, sample, setUp, externalState, fixed, budget, combine, logLevel });
      return;
    }
    for (const scenario of operator.scenarios)
      await this.env.checkCrashSafety({
        components,
        externalState,
        logLevel,
        async scenario(context) {
          await setUp?.(context);
          await scenario(sample(context.namespace), context);
        },
      });
  }
}
