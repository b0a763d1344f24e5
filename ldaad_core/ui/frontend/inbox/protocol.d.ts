// The JSON that panel.js exchanges with the server. ui/inbox/protocol.py describes the fields.

import type { MarkMeaning as AlarmMarkMeaning } from "../alarms/protocol.js";

export type Tab = "new" | "silenced" | "series";
export type Verdict = "false_alarm" | "incident";
/** The start and the end, in milliseconds since 1970. */
export type Range = [number, number];

export interface EventTarget {
  id: string;
  is_acknowledged: boolean;
}

export interface Item {
  id: string;
  series_id: string | null;
  name: string;
  description: string;
  time_text: string;
  state: "open" | "held" | "resolved" | "silenced";
  status: string;
  severity: string;
  is_alarm: boolean;
  span: Range;
  view: Range;
  revision: string;
  target: EventTarget;
}

export interface Group {
  relation: string;
  items: Item[];
}

export interface Section {
  title: string;
  groups: Group[];
  omitted_count: number;
}

export interface SeriesItem {
  id: string;
  name: string;
  status: string;
}

export interface Listing {
  tab: Tab;
  caption: string;
  sections: Section[];
  series: SeriesItem[];
  omitted_count: number;
}

export interface Summary {
  headline: string;
  hint: string;
  warnings: string[];
  counts: Record<Tab, number>;
}

export interface Thumbnail {
  revision: string;
  path: string;
}

export interface MarkMeaning extends AlarmMarkMeaning {
  series_id: string;
  series_name: string;
  byline: string;
}

export interface Span {
  from: number;
  to: number;
}

/** A dragged stretch. `exact` is in nanoseconds. */
export interface Brush extends Span {
  exact: [string, string];
}

export interface ChartContent {
  series_id: string;
  name: string;
  caption: string;
  last_time: number;
  outline: { step: number } | null;
  plot: object | null;
  events: (Span & { item: Item })[];
  marks: MarkMeaning[];
}

/** The command of an outbox entry. Its field names are a stored format. */
export type Command = { account?: string } & (
  | { type: "judge"; targets: EventTarget[]; verdict: Verdict | null }
  | { type: "mark"; series_id: string; start: string; end: string; kind: string; note: string }
  | { type: "scope"; series_id: string; ids: string[]; scope: string }
  | { type: "remove"; series_id: string; ids: string[] }
  | { type: "undo"; original: Command & { action: string } }
);

export interface InboxResponse {
  number: number;
  account_id: string;
  linked_event_id: string | null;
  acknowledgements: Record<string, string>;
  error: string;
  visit: string | null;
  summary: Summary | null;
  parts: {
    listing?: { stamp: string; content: Listing };
    chart?: { stamp: string; content: ChartContent };
  };
  thumbnails: Record<string, Thumbnail>;
  event: Item | null;
  latest_marks: MarkMeaning | null;
}

/** What live_chart.js uses of the Alarms page's chart, which is not type-checked. */
export interface AlarmChart {
  node: HTMLElement;
  view: Range | null;
  range: Range;
  selection: Span | null;
  dragged?: Span | null;
  setOutline(outline: object): void;
  setPlot(plot: object): void;
  show(range: Range | null): void;
  zoom(factor: number, around?: number): void;
  pan(share: number): void;
  drawBrush(span: Span | null): void;
  close(): void;
}
