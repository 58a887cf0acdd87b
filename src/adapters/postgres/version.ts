/**
 * The extension that tells apart the events which `replace` has added under one source and id. One that came too
 * late to take the place of the last is sent as well, and an inbox must not skip it as a duplicate.
 */
export const VERSION = 'outboxversion';
