// Deleting stopped sandboxes, after a look at which they are.
import { call, type models } from "../api";
import { type Child, h } from "../dom";
import { counted, DAY_MS, HOUR_MS, mebibytes, sum } from "../format";
import { bullets } from "../widgets/blocks";
import { toast } from "../widgets/button";
import { ask, confirm } from "../widgets/dialog";
import { durations, select, tick } from "../widgets/fields";

type Item = models.StoredItem;

interface Choice {
  stoppedForMs?: number;
  buildCache?: boolean;
}

async function prune(choice: Choice, dryRun: boolean): Promise<Item[]> {
  return (await call<{ items: Item[] }>("POST", "/v1/storage/prune", { ...choice, dryRun })).items;
}

function quotaOf(items: Item[]): string {
  return `${mebibytes(sum(items.map((item) => item.quotaMib)))} of the quota`;
}

export function wouldBePruned(choice: Choice): Promise<Item[]> {
  return prune(choice, true);
}

export function lineOf({ kind, id, name, state, quotaMib }: Item): string {
  const size = mebibytes(quotaMib);
  return kind === "buildCache" ? `the build cache (${size})` : `${name ?? id} (${state}, ${size})`;
}

async function lossOfPruning(choice: Choice): Promise<Child> {
  const items = await wouldBePruned(choice);

  if (!items.length) throw new Error("There is nothing to prune.");
  return [
    bullets("These are gone for good:", items.map(lineOf)),
    h("p", {}, `That frees ${quotaOf(items)}. Volumes and named snapshots stay.`),
  ];
}

export function offerPrune(refresh: () => unknown): void {
  const ages = durations([HOUR_MS, DAY_MS, 7 * DAY_MS, 30 * DAY_MS], "At least ");

  ask("Prune", {
    fields: [
      h("p", {}, "This deletes stopped and crashed sandboxes. Those that are only asleep stay."),
      select("Stopped for", "age", [["", "Any time"], ...ages]),
      tick("The cache of image builds too", "cache"),
    ],
    verb: "Preview",
    submit(answers) {
      const choice = {
        stoppedForMs: answers.number("age"),
        buildCache: answers.ticked("cache").length > 0,
      };

      return confirm(
        "Prune these?",
        () => lossOfPruning(choice),
        "Prune",
        async () => {
          const items = await prune(choice, false);
          toast(`Deleted ${counted(items.length, "item")}, which frees ${quotaOf(items)}.`);
          void refresh();
        },
      );
    },
  });
}
