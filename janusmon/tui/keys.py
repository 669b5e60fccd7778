"""Every key, with its one meaning. The help screen is made from this table."""

from enum import Enum

_ALL_ROWS = 1 << 40


class Action(Enum):
    """Each value is the keys that ask for it: characters, or Textual's names for the others."""

    OVERVIEW = ("1",)
    TIMELINE = ("2",)
    KERNELS = ("3",)
    GAPS = ("4",)
    COPIES = ("5",)
    SMS = ("6",)
    COMPARE = ("7",)
    MEMORY = ("8",)
    STEPS = ("9",)
    MODEL = ("M",)
    RANKS = ("K",)
    FLAME = ("F",)
    GAUGES = ("i",)
    OUTPUT = ("o",)
    ABOUT = ("!",)
    HELP = ("?", "f1")
    QUIT = ("q", "f10", "ctrl+c", "ctrl+q")
    NEXT_PANEL = ("tab",)
    PREVIOUS_PANEL = ("shift+tab",)
    ENTER = ("enter",)
    BACK = ("escape",)
    UP = ("k", "up")
    DOWN = ("j", "down")
    LEFT = ("h", "left")
    RIGHT = ("l", "right")
    PAGE_UP = ("pageup",)
    PAGE_DOWN = ("pagedown",)
    START = ("g", "home")
    END = ("G", "end")
    ZOOM_IN = ("w", "+", "=")
    ZOOM_OUT = ("s", "-")
    PAN_LEFT = ("a",)
    PAN_RIGHT = ("d",)
    SHOW_ALL = ("0",)
    FIT = ("f",)
    MARK = ("m",)
    PREVIOUS_EVENT = (",",)
    NEXT_EVENT = (".",)
    NEXT_GAP = ("e",)
    PREVIOUS_GAP = ("E",)
    PREVIOUS_STEP = ("[",)
    NEXT_STEP = ("]",)
    CAUSE = ("c",)
    SEARCH = ("/",)
    NEXT_HIT = ("n",)
    PREVIOUS_HIT = ("N",)
    COMMAND = (":", "ctrl+p")
    UNDO_JUMP = ("ctrl+o",)
    FILTER = ("\\", "f4")
    SORT_PREVIOUS = ("<",)
    SORT_NEXT = (">", "f6")
    GROUP = ("t", "f5")
    NEXT_RANK = ("r",)
    PREVIOUS_RANK = ("R",)
    FREEZE = (" ",)
    BASELINE = ("b",)
    COPY = ("y",)

    @property
    def sign(self) -> int:
        """Of one of a pair: -1 for the previous, and 1 for the next."""
        return -1 if "PREVIOUS" in self.name else 1

    def rows(self, page: int) -> int | None:
        """How far this moves down a list, if it does."""
        return {
            Action.UP: -1,
            Action.DOWN: 1,
            Action.PAGE_UP: -page,
            Action.PAGE_DOWN: page,
            Action.START: -_ALL_ROWS,
            Action.END: _ALL_ROWS,
        }.get(self)


ACTIONS = {key: action for action in Action for key in action.value}

HELP: dict[str, list[tuple[str, str]]] = {
    "Screens": [
        (":", "menu of screens and commands"),
        ("1-9 M K", "the screens named above"),
        ("F i o !", "others, as the menu lists"),
        ("Tab", "next panel"),
        ("Enter Esc", "drill in, back out"),
        ("r R", "next, previous rank"),
        ("Space", "freeze; recording goes on"),
        ("b y", "set baseline, copy as text"),
        ("? q", "help (F1), quit (F10)"),
    ],
    "Lists": [
        ("j k", "down, up; or the arrows"),
        ("/ n N", "search, next, previous"),
        ("\\", "filter by name (F4)"),
        ("< >", "sort column (F6)"),
        ("t", "group by operator (F5)"),
    ],
    "Time": [
        ("w s", "zoom in, out (+ -)"),
        ("a d 0", "pan left, right; show all"),
        ("h l", "cursor; or the arrows"),
        ("g G", "start, end; G follows"),
        (", .", "previous, next event"),
        ("e E", "longest gaps, or steps"),
        ("[ ]", "previous, next step"),
        ("c", "kernel to launch, and back"),
        ("f m", "fit, mark for the tables"),
        (":step 12", "or :1.25s, or :rank 3"),
        ("Ctrl-o", "undo the last jump"),
    ],
}
