"""Plan a broadcast from one cloud region to several others at the lowest egress cost."""

import networkx as nx


def search_algorithm(
    src: str, dsts: list[str], G: "nx.DiGraph[str]", num_partitions: int
) -> dict[str, list[list[str]]]:
    """For each destination, return one route per piece of the data: the regions visited, `src` first.

    `G[u][v]["cost"]` is dollars per GB. Any region may relay. A piece pays once for each link it crosses,
    however many destinations it goes on to reach.
    """
    return {dst: [nx.dijkstra_path(G, src, dst, weight="cost")] * num_partitions for dst in dsts}
