"""Each copy path beside the compiler's own choice, over tile sizes and bytes in flight.

A row is named for its tile and for the bytes that one stage of all blocks on a multiprocessor loads.
"""

from functools import partial

from bench.race import Peer, Race
from bench.results import BEST, Goal
from bench.rows import Row
from bench.suites.memory import sqrt_ratio

MAX_BLOCKS_PER_SM = 32
STAGES = (2, 3, 4, 6)


def point(n: int, tile_bytes: int, blocks_per_sm: int) -> Race:
    race = sqrt_ratio(n, "../bench/sweep", f"TILE={tile_bytes // 4} BLOCKS_PER_SM={blocks_per_sm}")
    race.peers.append(Peer("direct", race.ours.launcher("copy=direct")))
    for path in ("ldgsts", "tma"):
        depths = {f"stages={s}": race.ours.launcher(f"copy={path} stages={s}") for s in STAGES}
        race.peers.append(Peer(path, depths))
    return race


def _rows() -> list[Row]:
    rows = []
    for kibibytes in (8, 16, 32):
        for tile_bytes in (512, 1024, 2048, 4096, 8192, 16384):
            blocks = kibibytes * 1024 // (2 * tile_bytes)
            if 1 <= blocks <= MAX_BLOCKS_PER_SM:
                name, make = f"sweep/{tile_bytes}B-{kibibytes}KiB", partial(point, 2**27, tile_bytes, blocks)
                rows.append(Row(name, "TB/s", [Goal(BEST)], make, f"sweep-{kibibytes}"))
    return rows


ROWS = _rows()
