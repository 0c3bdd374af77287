import { abortable } from '@keelson/timing';
import type { Active, Duty } from './components.js';

/** Has each component serve each duty, as both come and go. */
export class Assignments {
  readonly #components = new Set<Active>();
  /** Removed, but with work that did not end when it was told to. */
  readonly #lingering = new Set<Active>();
  readonly #duties = new Map<Duty, Map<Active, (() => Promise<void>) | undefined>>();

  add(component: Active): void {
    this.#components.add(component);
    for (const [duty, drains] of this.#duties) drains.set(component, component.serve(duty));
  }

  remove(component: Active): void {
    this.#components.delete(component);
    for (const drains of this.#duties.values()) drains.delete(component);
    this.#lingering.add(component);
    const everything = { covers: (): boolean => true, leads: true };
    for (const each of this.#lingering) if (!each.isRunning(everything)) this.#lingering.delete(each);
  }

  isRunning(duty: Duty): boolean {
    return [...this.#components, ...this.#lingering].some((component) => component.isRunning(duty));
  }

  begin(duty: Duty): void {
    if (duty.signal.aborted) return;
    this.#duties.set(
      duty,
      new Map([...this.#components].map((component) => [component, component.serve(duty)])),
    );
    duty.signal.addEventListener('abort', () => this.#duties.delete(duty));
  }

  /** Resolves when the duty's work has drained, or at the deadline. */
  async end(duty: Duty, deadline: AbortSignal): Promise<void> {
    const drains = [...(this.#duties.get(duty)?.values() ?? [])].flatMap((drain) => drain?.() ?? []);
    this.#duties.delete(duty);
    await abortable(Promise.all(drains), deadline).catch(() => undefined);
  }
}
