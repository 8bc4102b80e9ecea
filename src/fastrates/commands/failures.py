"""What to tell the user about a run that did not finish."""

import re
import shutil

from fastrates.running.campaign import Campaign

SHOWN = 5
_COMPLAINT = re.compile(
    r"SLURM-job .* failed[^.\n]*|(?<=log: )\S+(?= \(check log)|^\w*(?:Error|Exception)\b.{3,}", re.MULTILINE
)


def failures(campaign: Campaign) -> list[str]:
    layout, stored = campaign.layout, campaign.layout.stored_keys()
    unfinished = [order for order in campaign.orders if order.work.key not in stored]
    logs = [log for order in unfinished if (log := layout.log(order.work.key)).exists()]
    lines = [log.read_text(encoding="utf-8").partition("\n\n")[0] for log in logs[:SHOWN]]
    if len(logs) > SHOWN:
        lines.append(f"{len(logs) - SHOWN} more jobs failed, and their logs are in {layout.logs}")
    # A job that was cancelled, or ran out of time on a cluster, has had no chance to write a log.
    if silent := [order for order in unfinished if not layout.log(order.work.key).exists()]:
        more = f", nor did {len(silent) - 1} more" if len(silent) > 1 else ""
        lines.append(f"{silent[0].title()} never ended{more}")
    if silent or not logs:
        said = _COMPLAINT.findall(layout.run_log.read_text(errors="replace"))
        lines += [f"Snakemake said: {'; '.join(dict.fromkeys(said[-3:]))}"] if said else []
    if shutil.disk_usage(layout.root).free < 2**20:
        lines.append(f"the disk that holds {layout.root} is full; free some space")
    return [*lines, f"the run did not finish (see {layout.run_log}); what has finished is kept"]
