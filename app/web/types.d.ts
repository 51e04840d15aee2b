// The namespace Api has the schemas of openapi.json; scripts/lint generates it.

type Child = Node | string | null | undefined | false | Child[];

type Role = Api.Session["roles"][string][number];

/** What a page is given. The signal ends when the person leaves it. */
interface View {
  root: HTMLElement;
  name: string;
  page: string;
  params: URLSearchParams;
  signal: AbortSignal;
  /** The name that the token proves, if any. */
  person: string | null;
  /** In this reconciliation. */
  roles: Role[];
}

/** A part of a page that keeps itself up to date. */
interface Part {
  /** Loads and draws it now. */
  refresh(): Promise<void>;
  /** Draws what was last loaded, after a change in the browser. */
  redraw(): void;
}

type Value = Api.Fields[string];
type Risk = Api.AtRisk[number];
type Sample = Api.Overview["series"][number];
type SourceFigures = Api.Overview["sources"][number];
type Rejected = Api.RejectedPage["rejected"][number];
type Parked = Api.ParkedPage["parked"][number];

/** A line of a timeline or of the live view: an event, an outcome, or what a person did. */
type Entry = Pick<Api.Explanation["timeline"][number], "time" | "kind"> &
  Partial<
    Omit<Api.TimelineEvent, "kind"> &
      Omit<Api.TimelineOutcome, "kind"> &
      Omit<Api.TimelineDeed, "kind">
  > &
  Pick<Api.Outcome, "uncertain" | "link"> & { conflicting?: string[] };
