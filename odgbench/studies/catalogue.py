"""The built-in studies, in the order in which reports show them."""

MAIN_TABLES = ("table1", "table2", "table3")
# Each of these has runs of its own. The others look again at runs that are shown elsewhere.
FURTHER_TABLES = ("table4", "table5", "table6", "open-samples", "tsne", "known-classes")
REHEARSE = ("rehearse", "rehearse-ablation", "stronger")
LEADERBOARD = "leaderboard"

COST = "train_seconds"  # a column that is no metric


def study_names() -> list[str]:
    return [*MAIN_TABLES, *FURTHER_TABLES, *REHEARSE, "diversity", "thresholds", LEADERBOARD]
