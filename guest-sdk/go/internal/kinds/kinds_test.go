package kinds

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestPluralsAreKubernetesOwn(t *testing.T) {
	for kind, want := range map[string]string{
		"Pod": "pods", "Ingress": "ingresses", "NetworkPolicy": "networkpolicies",
		"Gateway": "gateways", "Endpoints": "endpoints", "Sandbox": "sandboxes",
	} {
		if got := (Kind{Kind: kind}).Resource(); got != want {
			t.Errorf("%s: got %s, want %s", kind, got, want)
		}
	}
}

func TestEveryBuiltInKindHasItsGroupAndScope(t *testing.T) {
	output, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "k8s.io/api").Output()
	if err != nil {
		t.Fatal(err)
	}
	root := strings.TrimSpace(string(output))
	read := func(file string) string {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	groupName := regexp.MustCompile(`const GroupName = "(.*)"`)
	object := regexp.MustCompile(`(?s)\n// \+genclient\b(.*?)\ntype (\w+) struct`)

	files, _ := filepath.Glob(filepath.Join(root, "*", "v*", "types*.go"))
	checked := 0
	for _, file := range files {
		folder, _ := filepath.Rel(root, filepath.Dir(file))
		group := groupName.FindStringSubmatch(read(filepath.Join(root, folder, "register.go")))[1]
		for _, found := range object.FindAllStringSubmatch(read(file), -1) {
			kind := inFolder(filepath.ToSlash(folder), found[2])
			if kind.Group() != group || kind.ClusterScoped != strings.Contains(found[1], ":nonNamespaced") {
				t.Errorf("%s: wrong group or scope in %+v", folder, kind)
			}
			checked++
		}
	}
	if checked < 100 {
		t.Fatalf("found only %d kinds in %s", checked, root)
	}
}
