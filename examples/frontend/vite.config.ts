import { text } from 'node:stream/consumers';
import { defineConfig, type Connect } from 'vite';

const notes = new Map<string, string>();

/** The notes' server. It is a real one, so that going offline cuts the page off from it. */
function serveNotes({ middlewares }: { middlewares: Connect.Server }): void {
  middlewares.use((request, response, next) => {
    const { pathname, searchParams } = new URL(request.url ?? '/', 'http://localhost');
    if (pathname !== '/notes') return next();
    if (request.method !== 'PUT') {
      response.setHeader('content-type', 'application/json');
      response.end(JSON.stringify([...notes].map(([title, text]) => ({ title, text }))));
      return;
    }
    text(request).then((body) => {
      notes.set(searchParams.get('title') ?? '', body);
      response.writeHead(204).end();
    }, next);
  });
}

export default defineConfig({
  // This only points `headgate` at the checkout's source. A project that installs it needs no setting.
  resolve: { tsconfigPaths: true },
  // Not Vite's usual port, where the service worker would meet other projects.
  server: { port: 5273 },
  plugins: [{ name: 'notes', configureServer: serveNotes, configurePreviewServer: serveNotes }],
});
