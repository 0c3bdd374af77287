import type { Assignment } from '@keelson/controller';
import { abortable } from '@keelson/timing';
import type { ActiveComponent } from './components.js';

/** Components that share their assignments, as controller-runtime's runnable groups do. Both come and go while it runs. */
export class ComponentGroup {
  readonly #components = new Set<ActiveComponent>();
  /** Components that were removed, but whose work did not end when it was told to. */
  readonly #lingering = new Set<ActiveComponent>();
  /** For each assignment, the function with which each component ends its part. */
  readonly #assignments = new Map<Assignment, Map<ActiveComponent, (() => Promise<void>) | undefined>>();

  add(component: ActiveComponent): void {
    this.#components.add(component);
    for (const [assignment, drains] of this.#assignments) drains.set(component, component.serve(assignment));
  }

  remove(component: ActiveComponent): void {
    this.#components.delete(component);
    for (const drains of this.#assignments.values()) drains.delete(component);
    this.#lingering.add(component);
    const everything = { covers: (): boolean => true, leads: true };
    for (const each of this.#lingering) if (!each.isRunning(everything)) this.#lingering.delete(each);
  }

  /** Whether some assignment still waits for its caches to be checked. */
  get isChecking(): boolean {
    return [...this.#assignments.keys()].some(({ barrier }) => barrier?.isOpen === false);
  }

  isRunning(assignment: Assignment): boolean {
    return [...this.#components, ...this.#lingering].some((component) => component.isRunning(assignment));
  }

  begin(assignment: Assignment): void {
    if (assignment.signal.aborted) return;
    this.#assignments.set(
      assignment,
      new Map([...this.#components].map((component) => [component, component.serve(assignment)])),
    );
    assignment.signal.addEventListener('abort', () => this.#assignments.delete(assignment));
  }

  /** Resolves when the assignment's work has drained, or at the deadline. */
  async end(assignment: Assignment, deadline: AbortSignal): Promise<void> {
    const drains = [...(this.#assignments.get(assignment)?.values() ?? [])].flatMap(
      (drain) => drain?.() ?? [],
    );
    this.#assignments.delete(assignment);
    await abortable(Promise.all(drains), deadline).catch(() => undefined);
  }
}
