import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { interval, map } from 'rxjs';
import { bus } from './bus.js';
import { Gauge } from './gauge.js';
import { Notes } from './notes.js';
import { keepPageForOffline } from './offline-page.js';
import { Save } from './save.js';
import { Search } from './search.js';
import { server } from './server.js';
import { Ticker } from './ticker.js';

void bus.connect(interval(20).pipe(map((tick) => ({ topic: 'price.ticked' as const, data: tick }))));

if (navigator.onLine) addEventListener('load', () => void keepPageForOffline().catch(console.error));

createRoot(document.getElementById('root') as HTMLElement).render(
  <StrictMode>
    <header>
      <h1>Headgate in React</h1>
      <p>Three listeners share two slots and a slow, simulated server.</p>
      <label>
        <input type="checkbox" onChange={(event) => (server.failing = event.target.checked)} /> Make the
        server fail
      </label>
    </header>
    <Search />
    <Save />
    <Ticker />
    <Gauge />
    <Notes />
  </StrictMode>,
);
