"""`odgbench cache`."""

import click


@click.command("cache")
@click.option("--clear", is_flag=True, help="Empty it. Results and datasets are not touched.")
def show_cache(clear: bool) -> None:
    """Show the size of the cache, or clear it."""
    from odgbench import cache
    from odgbench.paths import cache_dir

    if clear:
        cache.clear()
    sizes = {meaning: cache.size_of(cache_dir() / part) for part, meaning in cache.PARTS.items()}
    click.echo(cache_dir())
    for meaning, size in (sizes | {"in all": sum(sizes.values())}).items():
        click.echo(f"{size / 1e6:>12,.1f} MB  {meaning}")
    limit = cache.models_limit() / 1e9
    click.echo(f"Past {limit:g} GB of trained weights, the least recently used are removed.")


COMMANDS = [show_cache]
