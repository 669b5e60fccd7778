"""Real browsers, driven through WebDriver with real keys and pointers."""

from contextlib import contextmanager
from itertools import count, pairwise

import pytest

from tests.support.commands import dependency, need

PHONE, DESKTOP = (360, 720), (1200, 800)
_KEYS = {"Tab": "\ue004", "Enter": "\ue007", "Escape": "\ue00c", "End": "\ue010"}
_KEYS |= {"Left": "\ue012", "Up": "\ue013", "Right": "\ue014", "Down": "\ue015"}

# A page's policy allows it no other file, so asking for one is a violation.
_WATCH = """() => {
  window.faults = [];
  addEventListener("error", (event) => faults.push(event.message));
  addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
}"""
_VISIBLE = """
const all = (selector) => [...document.querySelectorAll(selector)].filter(
  (each) => (each.ownerSVGElement ?? each).getClientRects().length);
"""
# Where the plot has a colour: in the row that has most of it, the y and each x in the window.
_PAINTED = """
const [colour] = arguments, canvas = all("#lanes")[0], { width, height } = canvas;
const pixels = canvas.getContext("2d").getImageData(0, 0, width, height).data;
const rows = Array.from({ length: height }, (_, y) => [y, [...Array(width).keys()].filter(
  (x) => colour.every((part, at) => Math.abs(pixels[4 * (y * width + x) + at] - part) < 2))]);
const [y, xs] = rows.reduce((a, b) => (b[1].length > a[1].length ? b : a));
const { left, top } = canvas.getBoundingClientRect();
return [Math.round(top + y), xs.map((x) => Math.round(left + x))];
"""


def _chromium(webdriver):
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    for flag in "headless", "no-sandbox", "disable-gpu", "disable-smooth-scrolling", "no-pings":
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    return webdriver.Chrome, options, webdriver.ChromeService(need("chromedriver"))


def _firefox(webdriver):
    options = webdriver.FirefoxOptions()
    options.binary_location = need("firefox-esr")
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("general.smoothScroll", False)
    options.set_preference("dom.w3c_touch_events.enabled", 1)
    program = dependency("geckodriver/bin/geckodriver")
    return webdriver.Firefox, options, webdriver.FirefoxService(str(program))


@contextmanager
def started(name):
    webdriver = pytest.importorskip("selenium.webdriver")
    kind, options, service = (_chromium if name == "chromium" else _firefox)(webdriver)
    options.enable_bidi = True
    with kind(options, service) as driver:
        driver.script.pin(_WATCH)
        driver.set_script_timeout(200)
        yield Browser(driver)


class Browser:
    """Selectors find only what is displayed, and places are in the window's pixels."""

    def __init__(self, driver):
        self.driver, self.size, self._visits = driver, None, count()

    def open(self, path, size=DESKTOP):
        if size != self.size:
            self.size, viewport = size, {"width": size[0], "height": size[1]}
            window = self.driver.current_window_handle
            self.driver.browsing_context.set_viewport(context=window, viewport=viewport)
        # At the same address, a page would get back its scroll and what was typed.
        self.driver.get(f"{path.as_uri()}?{next(self._visits)}")
        return self

    def run(self, script, *arguments):
        return self.driver.execute_script(_VISIBLE + script, *arguments)

    def each(self, selector, expression):
        return self.run(f"return all(arguments[0]).map((each) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "each.textContent.trim()")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def boxes(self, selector):
        return self.each(selector, "each.getBoundingClientRect().toJSON()")

    def faults(self):
        return self.run("return window.faults")

    def painted(self, colour):
        return self.run(_PAINTED, colour)

    def scroll_to(self, selector, at=0):
        """Returns its middle."""
        script = """const each = all(arguments[0])[arguments[1]];
            each.scrollIntoView({ block: "center", inline: "nearest" });
            const { left, right, top, bottom } = each.getBoundingClientRect();
            return [(left + Math.min(right, innerWidth)) / 2, (top + bottom) / 2];"""
        return self.run(script, selector, at)

    def focus(self, selector, at=0):
        self.run("all(arguments[0])[arguments[1]].focus()", selector, at)

    def _act(self, *sources):
        self.driver.execute("actions", {"actions": sources})

    def press(self, *keys):
        values = [_KEYS.get(key, key) for key in keys]
        presses = [{"type": way, "value": x} for x in values for way in ("keyDown", "keyUp")]
        self._act({"type": "key", "id": "keys", "actions": presses})

    def _point(self, kind, *gestures):
        self._act(
            *(
                {"type": "pointer", "id": f"{kind} {at}", "actions": each}
                | {"parameters": {"pointerType": kind}}
                for at, each in enumerate(gestures)
            )
        )

    def hover(self, place):
        self._point("mouse", [_move(*place)])

    def drag(self, *places):
        """With the mouse. One place is a click."""
        self._point("mouse", _stroke(places))

    def wheel(self, place, pixels):
        turn = _move(*place) | {"type": "scroll", "deltaX": 0, "deltaY": pixels}
        self._act({"type": "wheel", "id": "wheel", "actions": [turn]})

    def touch(self, *fingers):
        """Each finger goes through its places. One that has a single place taps."""
        self._point("touch", *map(_stroke, fingers))


def _move(x, y):
    return {"type": "pointerMove", "x": round(x), "y": round(y), "duration": 0}


def _stroke(places):
    moves = [
        _move(x1 + (x2 - x1) * share, y1 + (y2 - y1) * share)
        for (x1, y1), (x2, y2) in pairwise(places)
        for share in (0.5, 1)
    ]
    down, up = ({"type": way, "button": 0} for way in ("pointerDown", "pointerUp"))
    return [_move(*places[0]), down, *moves, up]
