import { useEffect, useRef, useState } from 'preact/hooks';

/** Relative to the page, wherever that is mounted, and with or without its last slash. */
export const apiUrl = (path: string): string =>
  `${location.origin}${location.pathname.replace(/\/$/, '')}/api/${path}`;

export const UNREACHABLE = 'The monitor cannot be reached.';

export const request = (path: string, init?: RequestInit): Promise<Response> =>
  fetch(apiUrl(path), { signal: AbortSignal.timeout(10_000), ...init });

/** Why a request was refused: in the monitor's words, unless it is a proxy that answers. */
export async function refusalOf(response: Response): Promise<{ error: string; code?: string }> {
  const body = (await response.json().catch(() => null)) as { error?: unknown; code?: string } | null;
  const error =
    typeof body?.error === 'string' ? body.error : `The server answers with status ${response.status}`;
  return { error: `${error}.`, code: body?.code };
}

export interface Reading<Answer> {
  /** The latest that came, also if a later read has failed. */
  answer?: Answer;
  /** The path that gave it. */
  answeredPath?: string;
  /** Why the latest read failed. */
  problem?: string;
}

/** Reads a route, and again whenever `beat` changes. Reads take turns, and the last one asked for is always made. */
export function usePolled<Answer>(path: string, beat: unknown, timeoutMs = 10_000): Reading<Answer> {
  const [reading, setReading] = useState<Reading<Answer>>({});
  const queue = useRef<{ busy: boolean; next?: string }>({ busy: false }).current;

  async function read(path: string): Promise<Reading<Answer>> {
    const response = await request(path, { signal: AbortSignal.timeout(timeoutMs) });
    return response.ok
      ? { answer: (await response.json()) as Answer, answeredPath: path }
      : { problem: (await refusalOf(response)).error };
  }

  async function drain(): Promise<void> {
    queue.busy = true;
    while (queue.next !== undefined) {
      const next = queue.next;
      queue.next = undefined;
      const result = await read(next).catch(() => ({ problem: UNREACHABLE }));
      setReading((before) => ({ ...before, problem: undefined, ...result }));
    }
    queue.busy = false;
  }

  useEffect(() => {
    queue.next = path;
    if (!queue.busy) void drain();
    return () => void (queue.next = undefined);
  }, [path, beat]);
  return reading;
}
