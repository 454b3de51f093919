package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/build"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

type record struct{ key, value []byte }

var recordSets = []struct {
	name string
	make func(files []record) []record
}{
	{"Lines of source", lines},
	{"JSON", jsonRecords},
	{"Whole files", func(files []record) []record { return files }},
}

// readSource returns about that many bytes of the standard library's files, by their paths.
func readSource(limit int) (files []record, err error) {
	source := os.DirFS(filepath.Join(build.Default.GOROOT, "src"))
	err = fs.WalkDir(source, ".", func(path string, _ fs.DirEntry, err error) error {
		switch {
		case err != nil || limit <= 0:
			return err
		case path == "cmd" || path == "vendor" || strings.HasSuffix(path, "/testdata"):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go"):
			return nil
		}
		text, err := fs.ReadFile(source, path)
		files = append(files, record{[]byte(path), text})
		limit -= len(text)
		return err
	})
	return files, err
}

// lines has each line that is not blank, under its file and number.
func lines(files []record) (records []record) {
	for _, file := range files {
		for n, line := range bytes.Split(file.value, []byte("\n")) {
			if len(line) > 0 {
				records = append(records, record{fmt.Appendf(nil, "%s:%05d", file.key, n+1), line})
			}
		}
	}
	return records
}

// jsonRecords has a review comment for every third line, under a scattered id.
func jsonRecords(files []record) (records []record) {
	type comment struct {
		ID       string    `json:"id"`
		Place    string    `json:"place"`
		Text     string    `json:"text"`
		Author   int       `json:"author"`
		Created  time.Time `json:"created"`
		Resolved bool      `json:"resolved"`
	}
	random, all := rand.New(rand.NewPCG(1, 0)), lines(files)
	for i := 0; i < len(all); i += 3 {
		id := fmt.Sprintf("%012x", uint64(i)*0x9e3779b97f4a7c15%(1<<48))
		created := time.Unix(1_700_000_000+random.Int64N(1e7), 0).UTC()
		value, _ := json.Marshal(comment{id, string(all[i].key), string(all[i].value), random.IntN(1000), created, random.IntN(2) == 0}) // never fails
		records = append(records, record{[]byte("comment/" + id), value})
	}
	return records
}
