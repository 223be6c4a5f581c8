"""The sample TPC events, as the node takes them."""

import numpy as np
from offline import ROOT, XYZ

EVENTS = ROOT / "data/tpc/events.csv"
CENTIMETRE = 0.01


def events_in_metres():
    table = np.genfromtxt(EVENTS, delimiter=",", names=True)
    clusters = np.zeros(len(table), [*XYZ, ("amplitude", "<f4")])
    for name in clusters.dtype.names:
        clusters[name] = table[name] * (1 if name == "amplitude" else CENTIMETRE)
    return [clusters[table["event"] == event] for event in np.unique(table["event"])]
