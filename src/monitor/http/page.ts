import { createHash } from 'node:crypto';
import { pageAssets } from './page-assets.js';

const ICON =
  "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'><rect width='24' height='24' rx='6' fill='#1668c7'/>" +
  "<path d='M7 6v12M17 6v12M7 11h10' stroke='#fff' stroke-width='2.5' stroke-linecap='round'/></svg>";

const hash = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

async function render(): Promise<{ html: string; policy: string }> {
  const { script, style } = await pageAssets();
  const html = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Headgate</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<style>${style}</style>
</head>
<body>
<div id="app"></div>
<noscript>The monitor's page needs JavaScript. Its figures are also at api/listeners and metrics.</noscript>
<script type="module">${script}</script>
</body>
</html>
`;
  const policy =
    `default-src 'none'; script-src ${hash(script)}; style-src ${hash(style)}; connect-src 'self'; ` +
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'";
  return { html, policy };
}

let rendered: ReturnType<typeof render> | undefined;

/** The page is one document, and its policy lets it load nothing else and run no other script. */
export async function pageResponse(): Promise<Response> {
  const { html, policy } = await (rendered ??= render());
  const headers = { 'Content-Type': 'text/html; charset=utf-8', 'Content-Security-Policy': policy };
  return new Response(html, { headers });
}
