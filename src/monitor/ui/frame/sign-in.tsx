/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { refusalOf, request, UNREACHABLE } from './api.js';

async function problemWith(token: string): Promise<string | undefined> {
  const wrong = 'That is not the token.';
  // A header could not carry it.
  if (!/^[!-~]+$/.test(token)) return wrong;
  try {
    const response = await request('session', {
      method: 'POST',
      headers: { Authorization: `Bearer ${token}` },
    });
    if (!response.ok) return response.status === 401 ? wrong : (await refusalOf(response)).error;
    return (await request('bus')).status === 401 ? 'Allow cookies for this page, and try again.' : undefined;
  } catch {
    return UNREACHABLE;
  }
}

export function SignIn({ onDone }: { onDone: () => void }): VNode {
  const [token, setToken] = useState('');
  const [problem, setProblem] = useState<string>();
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => field.current!.focus(), []);

  function submit(event: Event): void {
    event.preventDefault();
    void problemWith(token.trim()).then((found) => (found ? setProblem(found) : onDone()));
  }

  return (
    <form class="card sign-in" onSubmit={submit}>
      <h1>Sign in</h1>
      <p class="note">This monitor needs the token that it was started with.</p>
      <label for="token">Token</label>
      <input
        ref={field}
        id="token"
        type="password"
        autocomplete="current-password"
        required
        value={token}
        onInput={({ currentTarget }) => setToken(currentTarget.value)}
      />
      {problem && (
        <p class="bad-text" role="alert">
          {problem}
        </p>
      )}
      <button class="primary">Sign in</button>
    </form>
  );
}
