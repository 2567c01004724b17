"""One small way to use a page in Chromium and in Firefox.

Playwright drives only its own build of Firefox, so a stock one is driven by WebDriver BiDi.
"""

import itertools
import json
import subprocess
import threading
import time
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.web.programs import program

PATIENCE = 60
_WATCH_ERRORS = """() => {
    const note = (error) => (sessionStorage.errors = `${sessionStorage.errors ?? ""}${error}\\n`);
    addEventListener("error", ({ message }) => note(message));
    addEventListener("unhandledrejection", ({ reason }) => note(reason));
}"""
_KEYS = {"Enter": "\ue007", "Backspace": "\ue003", "Escape": "\ue00c", "Tab": "\ue004"}


class Tab:
    """A subclass has `goto`, `js`, `press` and `_click_at`. Clicks and keys are real input."""

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (value := self.js(condition)):
            assert time.monotonic() < deadline, (
                f"{condition} stayed false on:\n{self.js('document.body.innerText')}"
            )
            time.sleep(0.05)
        return value

    def all(self, selector, expression):
        return self.js(f"[...document.querySelectorAll({json.dumps(selector)})].map((it) => {expression})")

    def wait_for(self, selector, condition="true"):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        self.until(f"{found}.some((it) => it.checkVisibility() && ({condition}))")

    def reads(self, selector, words):
        self.wait_for(selector, f"it.innerText.includes({json.dumps(words)})")

    def click(self, selector, at=0.5):
        self.wait_for(selector)
        box = "it.checkVisibility() && (it.scrollIntoView({block: 'nearest'}), it.getBoundingClientRect().toJSON())"
        found = next(filter(None, self.all(selector, box)))
        self._click_at(round(found["x"] + at * found["width"]), round(found["y"] + found["height"] / 2))

    def type(self, text):
        self.press(*text)

    def search(self, words):
        self.js("document.getElementById('words').select()")
        self.js("document.getElementById('words').focus()")
        self.press(*words, "Enter")

    def drop(self, path):
        self.js(f"""(() => {{
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array({list(path.read_bytes())})], {json.dumps(path.name)}));
            dispatchEvent(new DragEvent("drop", {{ dataTransfer }}));
        }})()""")

    def shown(self):
        self.wait_for("body:not([aria-busy]) .card[data-id]")
        return self.all(".card", "it.dataset.id")


class Chromium(Tab):
    def __init__(self, browser):
        self._page = browser.new_context(viewport={"width": 1100, "height": 600}).new_page()
        self._page.add_init_script(f"({_WATCH_ERRORS})()")
        self.goto, self.js, self._click_at = self._page.goto, self._page.evaluate, self._page.mouse.click
        self.close = self._page.context.close

    def press(self, *keys):
        for key in keys:
            self._page.keyboard.press(key)


class Firefox(Tab):
    def __init__(self, command):
        self._command = command
        self._context = {"context": command("browsingContext.create", type="tab")["context"]}
        command("browsingContext.setViewport", viewport={"width": 1100, "height": 600}, **self._context)

    def goto(self, url):
        self._command("browsingContext.navigate", url=url, wait="complete", **self._context)

    def js(self, expression):
        script = f"JSON.stringify(({expression}) ?? null)"
        reply = self._command("script.evaluate", expression=script, target=self._context, awaitPromise=False)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def press(self, *keys):
        self._act(
            "key",
            [{"type": way, "value": _KEYS.get(key, key)} for key in keys for way in ("keyDown", "keyUp")],
        )

    def close(self):
        self._command("browsingContext.close", **self._context)

    def _click_at(self, x, y):
        presses = [{"type": way, "button": 0} for way in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": x, "y": y}, *presses])

    def _act(self, device, actions):
        self._command(
            "input.performActions",
            actions=[{"type": device, "id": device, "actions": actions}],
            **self._context,
        )


@contextmanager
def firefox(profile):
    """Starts Firefox, and gives a function that sends it one command."""
    # Without a sound card, Firefox plays only what is silent.
    (profile / "user.js").write_text('user_pref("media.default_volume", "0.0");')
    arguments = [
        program("firefox-esr", "firefox"),
        "--headless",
        "--profile",
        profile,
        "--remote-debugging-port=0",
    ]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if "BiDi listening on" in line).split()[-1]
            threading.Thread(target=process.stderr.read, daemon=True).start()
            with connect(f"{url}/session", proxy=None, max_size=None) as socket:
                numbers = itertools.count()

                def command(method, **params):
                    socket.send(json.dumps({"id": next(numbers), "method": method, "params": params}))
                    reply = json.loads(socket.recv(PATIENCE))
                    assert reply["type"] == "success", reply
                    return reply["result"]

                command("session.new", capabilities={})
                command("script.addPreloadScript", functionDeclaration=_WATCH_ERRORS)
                yield command
        finally:
            process.terminate()
