package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/journal"
	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/storage"
)

// joinedJournals shows a store's live journals as one. A store that stopped
// during a flush has two, and goleveldb's read-only Open fails at the second.
type joinedJournals struct {
	storage.Storage
	live    []storage.FileDesc // oldest first
	records bytes.Buffer
	damaged []string // a manifest that has lost anything, and journals that have lost more than an unfinished last record
}

func joinJournals(files storage.Storage) (*joinedJournals, error) {
	live, err := liveJournals(files)
	if err != nil {
		return nil, err
	}
	manifest, err := files.GetMeta()
	if err != nil {
		return nil, err
	}
	j := &joinedJournals{Storage: files, live: live}
	if err := j.copyRecords(journal.NewWriter(io.Discard), manifest); err != nil {
		return nil, err
	}
	joined := journal.NewWriter(&j.records)
	for _, file := range live {
		if err := j.copyRecords(joined, file); err != nil {
			return nil, err
		}
	}
	return j, joined.Close()
}

// copyRecords copies those that are whole, and notes a file that is damaged.
func (j *joinedJournals) copyRecords(to *journal.Writer, file storage.FileDesc) error {
	from, err := j.Storage.Open(file)
	if err != nil {
		return err
	}
	defer from.Close()
	const strict, checksums = false, true
	var seen drops
	records := journal.NewReader(from, &seen, strict, checksums)
	for {
		record, err := nextRecord(records)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		seen.damage = seen.damage || seen.gap // a crash leaves no record after a gap
		writer, err := to.Next()
		if err != nil {
			return err
		}
		if _, err := writer.Write(record); err != nil {
			return err
		}
	}
	if seen.damage || seen.gap && file.Type == storage.TypeManifest {
		j.damaged = append(j.damaged, file.String())
	}
	return nil
}

// nextRecord passes over records that lack a part.
func nextRecord(records *journal.Reader) ([]byte, error) {
	for {
		reader, err := records.Next()
		if err != nil {
			return nil, err
		}
		record, err := io.ReadAll(reader)
		if !errors.Is(err, io.ErrUnexpectedEOF) {
			return record, err
		}
	}
}

// drops is told of the bytes that a journal's reader skips.
type drops struct{ gap, damage bool }

func (d *drops) Drop(err error) {
	d.gap = true
	var corrupted *journal.ErrCorrupted
	if errors.As(err, &corrupted) && corrupted.Reason == "checksum mismatch" {
		d.damage = true
	}
}

func (j *joinedJournals) List(types storage.FileType) ([]storage.FileDesc, error) {
	if types != storage.TypeJournal {
		return j.Storage.List(types)
	}
	return j.live[:min(1, len(j.live))], nil
}

func (j *joinedJournals) Open(file storage.FileDesc) (storage.Reader, error) {
	if file.Type != storage.TypeJournal {
		return j.Storage.Open(file)
	}
	return memoryFile{bytes.NewReader(j.records.Bytes())}, nil
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

// liveJournals lets goleveldb read the manifest, and sees which journal it asks for first.
func liveJournals(files storage.Storage) ([]storage.FileDesc, error) {
	probe := &journalProbe{Storage: files}
	db, err := leveldb.Open(probe, &opt.Options{ReadOnly: true})
	if err == nil {
		return nil, db.Close()
	}
	if !errors.Is(err, errProbed) {
		return nil, err
	}
	all, err := files.List(storage.TypeJournal)
	live := slices.DeleteFunc(all, func(file storage.FileDesc) bool { return file.Num < probe.first.Num })
	slices.SortFunc(live, func(a, b storage.FileDesc) int { return cmp.Compare(a.Num, b.Num) })
	return live, err
}

var errProbed = errors.New("the first live journal is found")

type journalProbe struct {
	storage.Storage
	first storage.FileDesc
}

func (p *journalProbe) Open(file storage.FileDesc) (storage.Reader, error) {
	if file.Type != storage.TypeJournal {
		return p.Storage.Open(file)
	}
	p.first = file
	return nil, errProbed
}
