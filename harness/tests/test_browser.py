"""report.html in headless Chromium."""

import json
import re
import shutil
import sys
import unittest

from made_up import GIB, Rank, held, line, write_job
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from support import KIB, Case, job


class Page(Case):
    def setUp(self):
        super().setUp()
        run = self.live("--", job("keeper"), "heap", 100 * KIB, "300", "2", "marked", status=1)
        options = webdriver.ChromeOptions()
        # No name resolves, so that the browser's own services stay on this machine too.
        for flag in (
            "headless",
            "no-sandbox",
            "disable-dev-shm-usage",
            "window-size=1280,1400",
            "no-proxy-server",
            "host-resolver-rules=MAP * ~NOTFOUND",
        ):
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.addCleanup(self.browser.quit)
        self.browser.get("about:blank")
        self.browser.get_log("performance")
        self.address = (run.folder / "report.html").as_uri()
        self.browser.get(self.address)

    def check_flame_graph(self):
        """It is part of the one test, since a browser takes long to start."""
        parts = held(GIB // 2, line(3), role="optimizer"), held(GIB // 4, line(4, "x" * 300), role="data")
        folder = write_job(self.scratch / "peak", Rank(30).peaks("host.heap", GIB, *parts, at=10))
        self.memcurve("report", folder)
        self.browser.get((folder / "report.html").as_uri())
        self.browser.set_window_size(400, 900)
        self.assertLessEqual(self.find("body").get_property("scrollWidth"), self.find("html").size["width"])
        top, data = self.find(".flame p"), self.find(".flame .data div p")
        self.assert_near(data.size["width"], top.size["width"] / 4, 0.02)
        data.click()
        self.assertEqual(data.size["width"], top.size["width"])
        self.assertFalse(self.find(".flame .optimizer").is_displayed())
        self.assertRegex(self.find(".chosen").text, r"^256 MiB, 25.0%: <module> \(/job/x+:4\)")
        top.click()
        self.assert_near(data.size["width"], top.size["width"] / 4, 0.02)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def hover(self, chart, offset):
        webdriver.ActionChains(self.browser).move_to_element_with_offset(chart, offset, 0).perform()
        pattern = r"step (\d+)\nrank 0: ([\d.]+) MiB(?:, up to ([\d.]+) MiB)?"
        step, amount, peak = re.fullmatch(pattern, self.find("#tip").text).groups()
        if peak:  # each step briefly takes 1 MiB more, which stands out after a zoom
            self.assertAlmostEqual(float(peak), float(amount) + 1, delta=0.6)
        self.assertAlmostEqual(float(amount), int(step) * 100 / 1024, delta=0.15)
        return int(step)

    def test_hover_zoom_and_stacks_with_no_error_and_no_request(self):
        self.assertIn("host heap grows 100 KiB per step", self.find("h1").text)
        chart = self.find(".chart")
        left, right = self.hover(chart, -100), self.hover(chart, 100)
        ticks = self.find(".axes").text

        drag = webdriver.ActionChains(self.browser).move_to_element_with_offset(chart, -100, 0).click_and_hold()
        drag.move_to_element_with_offset(chart, 100, 0).release().perform()
        self.assertNotEqual(self.find(".axes").text, ticks)
        self.assertTrue(left < self.hover(chart, -100) < self.hover(chart, 100) < right)
        webdriver.ActionChains(self.browser).double_click(chart).perform()
        self.assertEqual((self.find(".axes").text, self.hover(chart, 100)), (ticks, right))

        for part in (".finding", ".sites"):
            self.assertEqual(self.find(f"{part} pre").text, "")
            self.find(f"{part} summary").click()
            self.assertIn("take_heap", self.find(f"{part} pre").text)
        self.assertIn("steps: fail", self.find(".chart[aria-label*=stretches]").text)

        self.assertEqual(self.browser.get_log("browser"), [])
        events = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        requests = {
            event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"
        }
        self.assertEqual({address for address in requests if not address.startswith("data:")}, {self.address})

        self.check_flame_graph()
        self.assertEqual(self.browser.get_log("browser"), [])


if __name__ == "__main__":
    if not shutil.which("chromedriver"):
        print("skipped: there is no chromedriver")
        sys.exit(77)
    unittest.main()
