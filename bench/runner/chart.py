"""The results as two bar charts in one SVG."""
from html import escape

from runner.results import LABELS, Results

WIDTH, ROW, TOP, BAR = 960, 28, 84, 270
RATE_X, CPU_X = 210, 590
RECON, OTHER, BROKER = "#1f6feb", "#6e7781", "#d0d7de"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y - 13}" width="{width:.1f}" height="17" fill="{colour}"/>'


def svg(results: Results) -> str:
    medians = {name: results.median(name) for name in results.full_size()}
    fastest = min(run.wall for run in medians.values())
    dearest = max(run.cpu + run.broker_cpu for run in medians.values())
    micros = 1e6 / results.events
    bold = 'font-weight="bold"'
    title = f"Reconciling {results.events:,} events of {results.keys:,} keys (medians)"
    shapes = [text(16, 26, title, f'{bold} font-size="16"'),
              text(RATE_X, TOP - 26, "Events a second (more is better)", bold),
              text(CPU_X, TOP - 26, "CPU µs an event, own + broker's (less is better)", bold)]
    for index, (name, run) in enumerate(medians.items()):
        y = TOP + index * ROW
        colour = RECON if name.startswith(("match", "cluster")) else OTHER
        rate = BAR * fastest / run.wall
        own, broker = BAR * run.cpu / dearest, BAR * run.broker_cpu / dearest
        cost = " + ".join(f"{cpu * micros:.1f}" for cpu in (run.cpu, run.broker_cpu) if cpu)
        shapes += [text(RATE_X - 10, y, LABELS[name], 'text-anchor="end"'),
                   bar(RATE_X, y, rate, colour),
                   text(RATE_X + rate + 6, y, f"{results.events / run.wall:,.0f}"),
                   bar(CPU_X, y, own, colour), bar(CPU_X + own, y, broker, BROKER),
                   text(CPU_X + own + broker + 6, y, cost)]
    height = TOP + len(medians) * ROW
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{title}</title>", '<rect width="100%" height="100%" fill="#fff"/>', *shapes,
        "</svg>\n"])
