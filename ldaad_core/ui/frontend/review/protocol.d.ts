// The JSON that the review card exchanges with the server.

export type Verdict = "accept" | "reject" | "relabel" | "exclude" | "unsure" | "comment" | "undo";

export type RowRange = [first: number, count: number, step: number];

export interface DecisionFields {
  verdict: Verdict;
  label?: string | null;
  comment?: string;
  /** The id of the action that an undo or a redo reverts, or of the comment that is revised. */
  undoes?: string;
}

/** The command of an outbox entry. Its field names are a stored format. */
export interface DecisionCommand extends DecisionFields {
  row: number;
  /** All rows of an event card's command, including `row`. */
  rows?: RowRange[];
  /** The length of the decision log when the card was built. */
  seen?: number;
  confidence?: number | null;
  /** Identifies the read options and the label column, on which `row` depends. */
  reading: string;
  author: string;
  /** The queue's name. */
  source: string;
  /** The review session's id, `CLIENT/TAB`. */
  desk: string;
}

export interface Decision extends DecisionCommand {
  action: string;
}

/** One revision of a comment. An empty `comment` removes it. */
export interface RowComment {
  action: string;
  commentId: string;
  author: string;
  comment?: string;
}

/** One feature's histograms. Every `side` is an index into `Card.sides`. */
export interface FeatureEvidence {
  name: string;
  value: string;
  side: number;
  bin: number;
  shares: number[][];
  usual: string[];
}

export interface Timeline {
  name: string;
  values: (number | null)[];
  sides: (number | null)[];
  /** The index of the card's row in `values`. */
  at: number;
  span: string[];
}

/** The buckets from `start` to before `end`. */
export interface Band {
  start: number;
  end: number;
  text: string;
  side: number | null;
}

/** One value for each bucket, from 0 to 100 over `valueRange`. */
export interface Channel {
  name: string;
  lows: (number | null)[];
  means: (number | null)[];
  highs: (number | null)[];
  valueRange: string[];
}

export interface Plot {
  /** The row offset at which each bucket starts, and the row count. */
  edges: number[];
  bands: Band[];
  channels: Channel[];
}

/** `start`, `cut` and `end` index `plot.edges`. The other arrays have one item for each bucket. */
export interface EventView {
  plot: Plot;
  start: number;
  end: number;
  /** Set in the browser while the card is split. */
  cut?: number;
  rowRanges: RowRange[][];
  firstTimes: string[];
  lastTimes: string[];
  decidedBands: Band[];
  example: { plot: Plot; start: number; end: number; title: string; caption: string } | null;
}

export interface Card {
  row: number;
  fileRow: number;
  seen: number;
  confidence: number | null;
  /** The session id of the earlier decision, on a card from the history. */
  desk?: string;
  given: string | null;
  /** The proposed label. */
  offer: string;
  offerTitle: string;
  about: string;
  headline: string;
  reason: string;
  comments: RowComment[];
  /** The names of the two classes that the evidence compares. */
  sides: string[];
  shortNames: string[];
  identifiers: [column: string, value: string][];
  clues: FeatureEvidence[];
  columns: string[];
  values: string[];
  nearest: { side: number; line: number; values: string[] }[];
  timeline: Timeline | null;
  event: EventView | null;
}

export interface SerializedStep {
  card: Card;
  press: Decision;
  undoAction?: string;
  commentId?: string;
}

export interface SerializedHistory {
  undoable: SerializedStep[];
  redoable: SerializedStep[];
}

export interface ReviewResponse {
  /** The sequence number of the request. */
  beat: number | null;
  outbox: string;
  /** Identifies the dataset, read options, queue and author that the history belongs to. */
  seat: string;
  reading: string;
  author: string;
  clientId: string;
  /** The queue's name. */
  pile: string;
  visible: boolean;
  classes: string[];
  /** The shortcut of each class; null if a label is selected by typing it. */
  labelKeys: string[] | null;
  colours: Record<string, string>;
  /** Acknowledged action ids, including the rejected ones. */
  answered: string[];
  refused: string[];
  cards: Card[];
  facts: [value: string, caption: string][];
  /** The decided fraction of the queue. */
  done: number;
  /** The message for an empty `cards`. */
  empty?: string;
  cells?: { row: number; values: [column: string, value: string][] } | null;
  history?: SerializedHistory | null;
  problem?: string;
  /** Whether the dataset accepts no more decisions. */
  closed?: boolean;
}
