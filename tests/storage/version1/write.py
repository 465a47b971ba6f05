"""Write the files beside this one: `python -m tests.storage.version1.write`.

Once a release has stored runs of this version, they must never be written again.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.storage import world

if __name__ == "__main__":
    here = Path(__file__).parent
    with TemporaryDirectory() as folder:
        world.train(folder, episodes=12, valset=None, concurrency=1).policy.save(here / "policy.json")
        economy = world.reopen(folder)
        economy.learn(world.record("settled"), 1)
        economy.store.add_feedback([(world.record("queued"), 0)])
        economy.store.close()
        with closing(sqlite3.connect(Path(folder, "run.sqlite"))) as connection:
            (here / "run.sql").write_text("\n".join(connection.iterdump()) + "\n")
