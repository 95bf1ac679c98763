"""The tabs, grouped by what a visitor wants."""

from lanes.explorer.tabs.assess import AssessTab
from lanes.explorer.tabs.base import Tab
from lanes.explorer.tabs.compare.tab import CompareTab
from lanes.explorer.tabs.discover.tab import DiscoverTab
from lanes.explorer.tabs.eliminate import EliminateTab
from lanes.explorer.tabs.gallery.tab import GalleryTab
from lanes.explorer.tabs.inside import InsideTab
from lanes.explorer.tabs.landscape import LandscapeTab
from lanes.explorer.tabs.own_data.tab import OwnDataTab
from lanes.explorer.tabs.pins.tab import PinsTab
from lanes.explorer.tabs.theory.tab import TheoryTab
from lanes.explorer.tabs.train.tab import TrainTab

GROUPS: dict[str, tuple[type[Tab], ...]] = {
    "Start": (TrainTab, GalleryTab, OwnDataTab),
    "Look closer": (InsideTab, LandscapeTab),
    "Simplify": (EliminateTab, DiscoverTab),
    "Pick a winner": (PinsTab, CompareTab, AssessTab),
    "Ask why": (TheoryTab,),
}
TABS = tuple(tab for group in GROUPS.values() for tab in group)
