// The JSON that panel.js exchanges with the server. The views interpret each part's content.

export interface ActionFields {
  type: string;
  note?: string;
  /** By default, the series that is displayed. */
  series?: string | null;
}

/** How the server interpreted the marks `ids`. */
export interface MarkMeaning {
  ids: string[];
  title: string;
  text: string;
  scopes: { scope: string; label: string; is_current: boolean }[];
  can_copy: boolean;
}

export interface MeaningActions {
  act(fields: ActionFields & { ids: string[]; scope: string }): void;
  /** Opens the dialog that applies the marks to other series. */
  copyMarks(ids: string[]): void;
}

/** The command of an outbox entry. Its field names are a stored format. */
export interface ActionCommand extends ActionFields {
  series: string | null;
  /** Absent in entries of release 0.1.0. */
  account?: string;
}

export interface AlarmResponse {
  /** The sequence number of the request. */
  number: number;
  dataset: string;
  /** Null for the fleet view. */
  series: string | null;
  account: string;
  /** By action id: the reason for a rejection, or "" for a stored action. */
  acknowledged: Record<string, string>;
  /** The parts of the view whose `stamp` differs from the request's. */
  parts: Record<string, { stamp: string }>;
  /** The status text of a running job. */
  busy: string | false;
  /** The error of this request. */
  trouble: string;
  /** The error of the latest fine-tuning run. */
  failure: string;
  deleted?: boolean;
}

/** What panel.js calls on SeriesView and FleetView, which are not type-checked. */
export interface View {
  node: HTMLElement;
  /** The view's request parameters. */
  wanted: object;
  receive(parts: object): void;
  key(event: KeyboardEvent): void;
  showPending(entries: ActionCommand[]): void;
  /** Returns true if a form displays the rejection. */
  refused?(entry: ActionCommand & { refusal: string }): boolean;
  close(): void;
}
