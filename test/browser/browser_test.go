// Package browser opens the console in headless Chromium.
package browser

import (
	"bufio"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/test/harness"
)

var screenshots = flag.String("screenshots", "", "save a picture of each view in this `folder`")

func TestMain(m *testing.M) { harness.Main(m) }

// tab is the one tab of a Chromium, driven by the DevTools protocol over a pair of pipes.
type tab struct {
	t       *testing.T
	in, out *os.File
	replies *bufio.Reader
	session string
	calls   int
}

type object = map[string]any

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openTab(t *testing.T) *tab {
	program, err := exec.LookPath("chromium")
	harness.Need(t, err == nil, "chromium")
	theirIn, in, err := os.Pipe()
	must(t, err)
	out, theirOut, err := os.Pipe()
	must(t, err)
	// Chromium's helpers write to the profile for a moment after it has ended, which would fail the removal of a t.TempDir.
	profile, err := os.MkdirTemp("", "chromium")
	must(t, err)
	command := harness.Command(t, program, "--headless", "--hide-scrollbars", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-pipe", "--user-data-dir="+profile, "about:blank")
	command.ExtraFiles = []*os.File{theirIn, theirOut}
	must(t, command.Start())
	must(t, theirIn.Close())
	must(t, theirOut.Close())
	t.Cleanup(func() {
		_ = in.Close() // Chromium ends when its pipe does
		_ = command.Wait()
		_ = out.Close()
		_ = os.RemoveAll(profile)
	})

	b := &tab{t: t, in: in, out: out, replies: bufio.NewReader(out)}
	var target struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &target)
	b.call("Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}, &target)
	b.session = target.SessionID
	b.call("Runtime.enable", nil, nil)
	b.call("Log.enable", nil, nil)
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
	b.resize(1280, 760, "light")
	return b
}

// call fails the test if, meanwhile, a page's script throws or its policy blocks something.
// It says whether the browser could do what was asked, which it cannot in the middle of a navigation.
func (b *tab) call(method string, params object, result any) bool {
	b.t.Helper()
	b.calls++
	request := object{"id": b.calls, "method": method}
	if params != nil {
		request["params"] = params
	}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	text, _ := json.Marshal(request)
	_, err := b.in.Write(append(text, 0))
	must(b.t, err)
	must(b.t, b.out.SetReadDeadline(time.Now().Add(harness.Patience)))
	for {
		text, err := b.replies.ReadBytes(0)
		must(b.t, err)
		var reply struct {
			ID             int
			Method         string
			Result, Params json.RawMessage
		}
		must(b.t, json.Unmarshal(text[:len(text)-1], &reply))
		if reply.Method == "Runtime.exceptionThrown" || reply.Method == "Log.entryAdded" && strings.Contains(string(reply.Params), `"source":"security"`) {
			b.t.Errorf("%s: %s", reply.Method, reply.Params)
		}
		if reply.ID == b.calls {
			return reply.Result != nil && (result == nil || json.Unmarshal(reply.Result, result) == nil)
		}
	}
}

func (b *tab) eval(expression string) any {
	var reply struct{ Result struct{ Value any } }
	b.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true}, &reply)
	return reply.Result.Value
}

// until waits for a JavaScript expression to be true.
func (b *tab) until(expression string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page shows:\n%.3000s", b.eval("document.body.innerText"))
		}
	}()
	harness.Eventually(b.t, expression, func() bool { return b.eval(`document.readyState === "complete" && `+expression) == true })
}

// see waits until the page shows each text, with runs of white space taken as one space.
func (b *tab) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(`document.body.innerText.replace(/\s+/g, " ").includes(` + quote(text) + `)`)
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func (b *tab) visit(url string, texts ...string) {
	b.t.Helper()
	b.call("Page.navigate", object{"url": url}, nil)
	b.see(texts...)
}

// use focuses the first element that matches, types into it unless the text is empty, and presses Enter.
func (b *tab) use(selector, text string) {
	b.t.Helper()
	b.until(`(e => { e.focus(); e.select?.(); return e === document.activeElement })(document.querySelector(` + quote(selector) + `))`)
	if text != "" {
		b.call("Input.insertText", object{"text": text}, nil)
	}
	b.press("Enter")
}

func (b *tab) press(key string) {
	event := object{"type": "keyDown", "key": key}
	if key == "Enter" {
		event["text"], event["windowsVirtualKeyCode"] = "\r", 13
	}
	b.call("Input.dispatchKeyEvent", event, nil)
}

func (b *tab) resize(width, height int, scheme string) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// inspect looks at the page in a narrow dark window and in a wide light one.
func (b *tab) inspect(name string) {
	b.t.Helper()
	for _, look := range []struct {
		width              int
		scheme, background string
	}{{360, "dark", "rgb(17, 20, 25)"}, {1280, "light", "rgb(245, 246, 248)"}} {
		b.resize(look.width, 790, look.scheme)
		b.until(`getComputedStyle(document.body).backgroundColor === ` + quote(look.background))
		if b.eval(`document.documentElement.scrollWidth <= innerWidth`) != true {
			b.t.Errorf("%s is wider than a window of %d pixels", name, look.width)
		}
		if b.eval(`document.querySelector("main em, main img")`) != nil {
			b.t.Errorf("%s takes a name for markup", name)
		}
		var picture struct{ Data []byte }
		if *screenshots != "" && b.call("Page.captureScreenshot", nil, &picture) {
			must(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+look.scheme+".png"), picture.Data, 0o666))
		}
	}
}
