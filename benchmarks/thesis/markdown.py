"""Markdown tables that show each result with the published one in parentheses."""


def format_number(value):
    return f"{value:#.3g}".rstrip(".") if abs(value) < 1000 else f"{value:.0f}"


def format_with_published(actual, published):
    return format_number(actual) if published is None else f"{format_number(actual)} ({published:g})"


def format_table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join([f"**{title}**", "", *(f"| {' | '.join(map(str, line))} |" for line in lines), ""])
