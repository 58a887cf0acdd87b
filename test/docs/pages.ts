import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { marked, type Token } from 'marked';

export const root = join(import.meta.dirname, '../..');

/** Every page of the manual, with its tokens in one flat list. */
function readPages() {
  const paths = [
    'README.md',
    'CONTRIBUTING.md',
    'CHANGELOG.md',
    ...readdirSync(join(root, 'docs'), { recursive: true, encoding: 'utf8' })
      .filter((file) => file.endsWith('.md'))
      .map((file) => `docs/${file}`),
  ];
  return paths.map((path) => {
    const text = readFileSync(join(root, path), 'utf8');
    const tokens: Token[] = [];
    void marked.walkTokens(marked.lexer(text), (token) => void tokens.push(token));
    return { path, text, tokens };
  });
}

export const pages = readPages();
