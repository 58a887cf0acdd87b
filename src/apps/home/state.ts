/** What caused something in Home Assistant. A call's context is also put on any write of its entity in the next 5 s. */
export interface Context {
  readonly id: string;
  /** The context that set this one off, as a trigger does an automation. */
  readonly parentId: string | null;
  /** The person or token that asked for it. null when a device or an automation did. */
  readonly userId: string | null;
}

/** What Home Assistant knows of one entity at one moment. It is plain JSON. */
export interface EntityState {
  readonly entityId: string;
  /** Always text, as in Home Assistant: `'on'`, `'21.5'`, `'unavailable'`. */
  readonly state: string;
  readonly attributes: Readonly<Record<string, unknown>>;
  /** When `state` last changed, in ISO 8601. */
  readonly lastChanged: string;
  /** When `state` or an attribute last changed, in ISO 8601. */
  readonly lastUpdated: string;
  /** Absent where the source has none, as in a history. */
  readonly context?: Context;
}

export interface StateChange {
  readonly entityId: string;
  /** null when the entity is new, and in an `immediate` run. */
  readonly oldState: EntityState | null;
  /** null when the entity was removed. */
  readonly newState: EntityState | null;
}

/** A change that a listener without `everyTransition` sees, in which the entity is still there. */
export interface RealStateChange extends StateChange {
  readonly newState: EntityState;
}

/** A change as the bus carries it. It holds all that is needed to judge it, in any process and at any time. */
export interface StateChangeRecord extends StateChange {
  /** The last real state, if the entity has had one and `oldState` is not it. */
  readonly lastRealState?: EntityState;
  /** It was found after an outage, and happened at `newState.lastChanged`. The state may be as it was before. */
  readonly late?: true;
}

/** A service call that Home Assistant saw, whoever made it. */
export interface ServiceCallRecord {
  readonly domain: string;
  readonly service: string;
  readonly serviceData: Readonly<Record<string, unknown>>;
  /** `serviceData.entity_id`, always as a list. */
  readonly entityIds: readonly string[];
  readonly context?: Context;
}

/** The events that a home publishes, as an event map for `createBus`. */
export interface HomeEvents {
  [topic: `hass.state_changed.${string}`]: StateChangeRecord;
  [topic: `hass.call_service.${string}`]: ServiceCallRecord;
  [topic: `hass.event.${string}`]: Record<string, unknown>;
  /** The home is back, and the cached states are current. The changes that were missed come next. */
  'hass.connected': { restarted: boolean };
  /** Those changes have been published. */
  'hass.synced': Record<string, never>;
  'hass.disconnected': { reason: string };
}

export const STATE_CHANGED = 'hass.state_changed.';
export const CALL_SERVICE = 'hass.call_service.';
export const CONNECTED = 'hass.connected';
export const SYNCED = 'hass.synced';
export const DISCONNECTED = 'hass.disconnected';

export const isRealValue = (value: unknown): boolean => value !== 'unavailable' && value !== 'unknown';

export const isReal = (state: EntityState | null | undefined): boolean => !!state && isRealValue(state.state);

export const entityIdsIn = (serviceData: Record<string, unknown>): string[] =>
  [serviceData.entity_id]
    .flat()
    .flatMap((ids) => (typeof ids === 'string' ? ids.split(',').map((id) => id.trim()) : []));

export function serviceCallEvent(
  domain: string,
  service: string,
  serviceData: Record<string, unknown>,
  context?: Context,
): { topic: string; data: ServiceCallRecord } {
  const data = {
    domain,
    service,
    serviceData,
    entityIds: entityIdsIn(serviceData),
    ...(context && { context }),
  };
  return { topic: `${CALL_SERVICE}${domain}.${service}`, data };
}

/** Data that has a `context` of its own keeps it. */
export const otherEvent = (
  type: string,
  data: Record<string, unknown>,
  context?: Context,
): { topic: string; data: Record<string, unknown> } => ({
  topic: `hass.event.${type}`,
  data: context && !('context' in data) ? { ...data, context } : data,
});

/** The state that follows `previous` at `time`. Attributes carry over unless given. */
export function nextState(
  previous: EntityState | undefined,
  update: Pick<EntityState, 'entityId' | 'state'> & Partial<Pick<EntityState, 'attributes' | 'context'>>,
  time: number,
): EntityState {
  const { entityId, state, attributes = previous?.attributes ?? {}, context } = update;
  const lastUpdated = new Date(time).toISOString();
  const lastChanged = previous?.state === state ? previous.lastChanged : lastUpdated;
  return { entityId, state, attributes, lastChanged, lastUpdated, ...(context && { context }) };
}
