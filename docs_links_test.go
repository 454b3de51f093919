package tamis_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	pageLink     = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	pageHeading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

// pageProse returns a page without its blocks of code.
func pageProse(t *testing.T, page string) string {
	return codeBlock.ReplaceAllString(pageText(t, page), "")
}

// pageAnchors returns the names that GitHub gives to a page's headings.
func pageAnchors(t *testing.T, page string) (anchors []string) {
	for _, heading := range pageHeading.FindAllStringSubmatch(pageProse(t, page), -1) {
		words := notInAnchors.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "README.md", "CONTRIBUTING.md") {
		for _, link := range pageLink.FindAllStringSubmatch(pageProse(t, page), -1) {
			path, anchor, _ := strings.Cut(link[1], "#")
			if strings.Contains(path, "://") {
				continue
			}
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if leftOut(target) {
				continue
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, "%s links to %s", page, link[1]) && anchor != "" {
				assert.Contains(t, pageAnchors(t, target), anchor, "%s links to %s", page, link[1])
			}
		}
	}
}

// leftOut reports whether a path is in one of the repository's other modules, and that is not here.
// A download of this module leaves them out.
func leftOut(path string) bool {
	for _, module := range []string{"bench", "cloud", "contrib", "examples/cluster"} {
		if strings.HasPrefix(filepath.ToSlash(path)+"/", module+"/") {
			_, err := os.Stat(module)
			return err != nil
		}
	}
	return false
}
