import { z } from 'zod';
import { ADDRESS_RULE, socketUrl } from '../../adapters/home-assistant/options.js';
import { milliseconds, wholeNumber, type Rule } from '../../support/check.js';
import { monitorSchema } from '../monitor-config.js';
import { transportSchema } from '../transport-config.js';

const mustBe = (allowed: string): { error: (issue: { input?: unknown }) => string } => ({
  error: ({ input }) => `must be ${allowed}${typeof input === 'string' ? '; a number has no quotes' : ''}`,
});

/** The library's own rule, so that the file allows exactly what the code does. */
const number = ([allowed, test]: Rule): z.ZodType<number> => z.custom<number>(test, mustBe(allowed));

/** TOML has no null. */
const limit = ([allowed, test]: Rule): z.ZodType<number | null> =>
  z
    .custom<number | 'none'>((value) => value === 'none' || test(value), mustBe(`${allowed}, or "none"`))
    .transform((value) => (value === 'none' ? null : value));

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;

const lifecycle = z.strictObject({
  max_concurrent_dispatches: number(wholeNumber(1)).optional(),
  max_background_tasks: limit(wholeNumber(0)).optional(),
  max_backlog: limit(wholeNumber(1)).optional(),
  handler_timeout_ms: limit(milliseconds(1)).optional(),
  stall_warning_ms: limit(milliseconds(1)).optional(),
  shutdown_timeout_ms: limit(milliseconds(0)).optional(),
  hook_timeout_ms: number(milliseconds(1)).default(30_000),
  ambient_context: z.boolean().optional(),
  log_level: z.enum(LOG_LEVELS).default('info'),
});

const homeAssistant = z.strictObject({
  url: z.custom<string>(
    (url) => !!socketUrl(url),
    `must be ${ADDRESS_RULE}, such as "http://homeassistant.local:8123"`,
  ),
  token_env: z
    .string()
    .regex(/^[a-z_]\w{0,63}$/i, 'must be the name of an environment variable, not the token itself')
    .default('HASS_TOKEN'),
  call_timeout_ms: number(milliseconds(1)).optional(),
  heartbeat_ms: number(milliseconds(1)).optional(),
  wait_for_server: z.boolean().optional(),
});

const app = z.strictObject({
  module: z.string().min(1, 'must be the path of a module'),
  config: z.record(z.string(), z.unknown()).default({}),
});

export const configSchema = z.strictObject({
  lifecycle: lifecycle.prefault({}),
  home_assistant: homeAssistant.optional(),
  transport: transportSchema.optional(),
  monitor: monitorSchema.optional(),
  apps: z.record(z.string(), app).default({}),
});
