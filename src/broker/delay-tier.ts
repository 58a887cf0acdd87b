/**
 * For a broker whose delayed messages leave in the order in which they came. Tier 0 is for delays up to a
 * second, and each further tier for twice as long, so none is held up for longer than it waits by itself.
 */
export const delayTier = (delayMs: number): number => Math.max(0, Math.ceil(Math.log2(delayMs / 1000)));
