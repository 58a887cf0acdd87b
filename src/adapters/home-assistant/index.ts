export type { FeedStats } from '../../apps/home/feed.js';
export { connectHomeAssistant, type HomeAssistant, type HomeAssistantStats } from './connect.js';
export { HomeAssistantError } from './errors.js';
export type { HomeAssistantOptions } from './options.js';
