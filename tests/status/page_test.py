"""The status page in headless Chromium. With MILLRACE_SCREENSHOTS=FOLDER, it leaves a picture of each test's end."""

import base64
import os
import shutil
import sys
import time
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import processes
from jobs import AS_SHOWN, AWKWARD, StatusTest
from watching import Watched

QUIET = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1400,1100"]


class Page(StatusTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        os.environ["no_proxy"] = "localhost,127.0.0.1"
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in [*QUIET, *as_root, f"--user-data-dir={cls.servers.folder / 'profile'}"]:
            options.add_argument(flag)
        cls.browser = cls.enterClassContext(
            webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
        )

    def open(self, trial, *flags, **variables):
        self.visit(self.watch(trial, *flags, **variables))

    def visit(self, page):
        self.page = page
        self.browser.get(self.page.url)
        self.browser.get_log("browser")
        self.until("the graph", lambda: self.texts(".node"), self.page.job)

    def tearDown(self):
        if folder := os.environ.get("MILLRACE_SCREENSHOTS"):
            whole = self.browser.execute_cdp_cmd("Page.captureScreenshot", {"captureBeyondViewport": True})
            Path(folder, f"{self._testMethodName}.png").write_bytes(base64.b64decode(whole["data"]))
        self.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        self.browser.get("about:blank")

    def texts(self, selector):
        """All in one moment, since the page replaces what changes."""
        script = (
            "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.innerText)"
        )
        return self.browser.execute_script(script, selector)

    def await_text(self, selector, text):
        self.until(f"{text} in {selector}", lambda: any(text in each for each in self.texts(selector)), self.page.job)

    def click(self, text):
        [button] = [each for each in self.browser.find_elements(By.TAG_NAME, "button") if each.text == text]
        button.click()

    def count_lines(self):
        return len(self.browser.find_elements(By.CSS_SELECTOR, "#graph path"))

    def press(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def focused(self):
        return self.browser.switch_to.active_element

    def tab_to(self, name):
        """By the name that a screen reader would say. The focus must be plain to see."""
        for _ in range(40):
            self.press(Keys.TAB)
            if name in self.focused().accessible_name:
                self.assertNotEqual(self.focused().value_of_css_property("outline-style"), "none")
                return
        self.fail(f"the Tab key does not reach {name}")

    def open_resumed_ledger(self, *flags):
        """The page is opened only once the job has a history."""
        job = self.ledger("--checkpoint_dir=state", "--checkpoint_interval=1s", *flags, behind=5).start()
        self.until("work", job.lines, job)
        job.stop()
        self.resumed_from = processes.latest_checkpoint(self.scratch / "state")
        page = Watched(self, job.start(f"--start={round(1000 * self.first_record_at) - 5000}"))
        self.until("a history", lambda: len(page.data()["history"]["minutes"]["at"]) >= 3, job)
        self.visit(page)

    def test_new_page_has_the_history_and_the_resume_and_works_by_keyboard(self):
        self.open_resumed_ledger()
        self.assertRegex(self.texts("#resumed")[0], rf"^Resumed at 20\S+Z from checkpoint {self.resumed_from}, which")
        names = ["Rate", "Watermark lag", "Backlog", "State", "Memory", "Checkpoint time"]
        self.assertEqual(self.texts(".chart .name"), names)
        lines = self.browser.find_elements(By.CSS_SELECTOR, ".plot .joined.line0")
        self.assertEqual(["L" in line.get_dom_attribute("d") for line in lines], [True] * len(names))

        self.tab_to("10 minutes")
        self.press(Keys.ARROW_RIGHT)
        self.assertEqual((self.texts(".chart"), len(self.texts("#early"))), ([], 1))
        self.press(Keys.ARROW_LEFT)
        self.tab_to("Memory")
        history = self.page.data()["history"]["minutes"]
        self.press(Keys.HOME, Keys.ARROW_RIGHT)
        second = time.strftime(" at %TZ", time.gmtime(history["at"][1] // 1000))
        self.assertEqual(self.texts(":focus .value")[0][-13:], second)
        self.assertAlmostEqual(
            float(self.texts(":focus .value")[0].split()[0]), history["memoryBytes"][1] / 1e6, delta=1
        )
        drawn = lambda: self.focused().find_element(By.TAG_NAME, "svg").get_property("innerHTML")  # noqa: E731
        before = drawn()
        self.until("another point", lambda: drawn() != before, self.page.job)
        self.assertEqual(self.texts(":focus .value")[0][-13:], second)

        self.tab_to("Ledger")
        self.press(Keys.ENTER)
        self.assertEqual(self.focused().get_dom_attribute("aria-expanded"), "true")
        self.tab_to("Stages")
        self.tab_to("Options")
        self.press(Keys.SPACE)
        self.assertIn("--checkpoint_dir", self.texts("#options td"))
        self.assertEqual(self.browser.get_log("browser"), [])

    def test_phone_has_it_all_within_its_width_and_data_stays_text(self):
        width = 360
        phone = {"width": width, "height": 740, "deviceScaleFactor": 1, "mobile": True}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        markup = "<img src=x onerror=alert(1)>" + "w" * 60
        flags = [f"--whale={markup[::-1]}", "--status_shows_data", "--checkpoint_dir=state", "--checkpoint_interval=1s"]
        self.visit(self.watch_ledger(*flags, behind=5))
        self.await_text("#hotKeys td", markup)
        self.await_text("#warnings td", f"a suspicious order of {markup}")
        self.await_text("#distributions td", "ledger/cents")
        self.until("every chart", lambda: len(self.texts(".chart")) == 6, self.page.job)
        self.assertEqual(self.browser.find_elements(By.TAG_NAME, "img"), [])
        beyond = self.browser.execute_script(
            "return [...document.querySelectorAll('body *:not(.scroll *), #warnings td')]"
            ".filter(e => e.getBoundingClientRect().right > arguments[0]).map(e => e.outerHTML)",
            width,
        )
        self.assertEqual(beyond, [])
        self.assertEqual(self.browser.execute_script("return document.documentElement.scrollWidth"), width)

        self.browser.find_element(By.CSS_SELECTOR, ".plot").click()
        self.assertRegex(self.texts(".chart .value")[0], r"/s at \d\d:\d\d:\d\dZ$")
        self.tab_to("Stages")
        self.press(Keys.ARROW_RIGHT)
        self.until("the table to scroll", lambda: self.focused().get_property("scrollLeft") > 0)

    def test_live_figures_and_composites_that_fold(self):
        self.open("stream", "--checkpoint_dir=state", "--checkpoint_interval=500ms")
        self.assertEqual((self.texts(".node .title"), self.count_lines()), (["Numbers", "Orders"], 1))
        self.await_text(".node", "10 late, 10 failed")
        self.await_text("#metrics tr", "shop/Orders\tOrders/Parse\t90")
        self.await_text("#tiles div", "ago")
        self.await_text("#stages tr", "Orders/Totals/Count\tflowing\t20")
        checkpoints, figures = self.texts("#checkpoints tbody tr"), self.texts(".figures")
        self.until(
            "news", lambda: self.texts("#checkpoints tbody tr") != checkpoints and self.texts(".figures") != figures
        )

        self.click("Orders")
        self.assertEqual((self.texts(".node .title"), self.count_lines()), (["Numbers", "Parse", "Stamp", "Totals"], 3))
        self.assertEqual(self.texts(".marks"), ["", "10 failed", "", "10 late"])
        self.click("Unfold all")
        self.assertEqual(
            self.texts(".node .title"), ["Impulse", "Split", "Emit", "Parse", "Stamp", "Window", "Partial", "Count"]
        )
        self.click("Fold all")
        self.assertEqual(self.texts(".node .title"), ["Numbers", "Orders"])
        self.click("Orders")

        loaded = self.browser.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
        self.assertIn(self.page.url + "status.json", loaded)
        self.assertEqual([url for url in loaded if not url.startswith(self.page.url)], [])
        self.assertEqual(self.browser.get_log("browser"), [])

    def test_names_stay_text_and_secrets_are_hidden(self):
        self.open("stream", f"--name={AWKWARD}", "--job_name=<b>hunter2</b>", MILLRACE_TOKEN="hunter2")
        self.await_text("#metrics td", AS_SHOWN)
        self.browser.find_element(By.TAG_NAME, "summary").click()
        self.assertIn(AS_SHOWN, self.texts(".title"))
        self.assertIn(AS_SHOWN, self.texts("#options td"))
        self.assertEqual(self.browser.title, "<b>[secret]</b> - Millrace")
        self.assertEqual(self.browser.find_elements(By.CSS_SELECTOR, "img, b"), [])
        self.assertNotIn("hunter2", self.browser.page_source)

    def test_stall_and_lag_of_each_shard(self):
        self.open("silent", "--stall_after=1s")
        self.await_text("#stalls li", 'north of the source "Shards"')
        self.assertEqual(self.texts("#parts tbody tr"), ["Shards\tnorth\t1 min 30 s", "Shards\tsouth\t250 ms"])
        self.assertIn("Backlog\n1 min 30 s", self.texts("#tiles div"))

    def test_batch_progress_and_then_the_end(self):
        self.open("batch", "--count=5000000")
        self.await_text("#tiles div", "Time left")
        self.await_text("#tiles div", "Input read")
        (self.scratch / "hurry").touch()
        self.page.job.ends(0)
        self.until("word of the end", lambda: "may have ended" in self.texts("#state")[0])


if __name__ == "__main__":
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        print("SKIPPED: this needs chromium and chromedriver on the PATH")
        sys.exit(77)
    processes.main()
