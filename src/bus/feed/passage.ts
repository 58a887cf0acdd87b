/** The way of one event through a flow's pipe. It tells when state that an earlier pass left there has dropped the event. */
export class Passage {
  /** Each operator, once for each value that it passed on. */
  private readonly passed: object[] = [];
  private dropped: Set<object> | undefined = undefined;

  /** @param earlier That of the same event, which the flow had to give back. */
  constructor(private readonly earlier: Passage | undefined) {}

  add(operator: object, hasPassed: boolean): void {
    if (hasPassed) this.passed.push(operator);
    else if (this.earlier) (this.dropped ??= new Set()).add(operator);
  }

  /** Whether the pipe has now made nothing of the event, or an operator has dropped a value that it passed on before. */
  wasSwallowed(hasOutcome: boolean): boolean {
    if (this.earlier && !hasOutcome) return true;
    for (const operator of this.dropped ?? []) {
      const passes = this.passesOf(operator);
      for (let { earlier } = this as Passage; earlier; earlier = earlier.earlier)
        if (earlier.passesOf(operator) > passes) return true;
    }
    return false;
  }

  passesOf(operator: object): number {
    return this.passed.filter((one) => one === operator).length;
  }
}
