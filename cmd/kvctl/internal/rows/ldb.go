package rows

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
)

const (
	ldbArrow   = " ==> "
	ldbTrailer = "Keys in range: "
)

func appendLDBRow(dst []byte, row Row) []byte {
	return fmt.Appendf(dst, "0x%X"+ldbArrow+"0x%X\n", row.Key, row.Value)
}

// ldbParser reads one dump, or several that are joined.
type ldbParser struct {
	lines      *lineReader
	opts       *Options
	pending    int64 // rows since the last trailer
	row        Row
	hasTrailer bool
}

func (p *ldbParser) next() (Row, int64, error) {
	for {
		line, err := p.lines.nextText()
		if errors.Is(err, io.EOF) && p.pending > 0 {
			p.opts.Note("the dump does not end with %q, so it may be cut short, even inside its last value", ldbTrailer+"N")
		}
		if errors.Is(err, io.EOF) && p.pending == 0 && !p.hasTrailer {
			p.opts.Note("the dump is empty or cut short: even that of an empty store has %q. Did ldb fail?", ldbTrailer+"0")
		}
		if err != nil {
			return Row{}, 0, err
		}
		line = bytes.TrimSpace(line)
		count, isTrailer := bytes.CutPrefix(line, []byte(ldbTrailer))
		if !isTrailer {
			p.pending++
			err := p.parse(line)
			return p.row, p.lines.number, err
		}
		if string(count) != strconv.FormatInt(p.pending, 10) {
			p.opts.Note("line %d says that the dump has %.20s keys, but it has %d", p.lines.number, count, p.pending)
		}
		p.pending, p.hasTrailer = 0, true
	}
}

// summarize has nothing to add, since next notes each cut where it finds it.
func (p *ldbParser) summarize() {}

func (p *ldbParser) parse(line []byte) error {
	key, value, found := bytes.Cut(line, []byte(ldbArrow+"0x"))
	key, isHex := bytes.CutPrefix(key, []byte("0x"))
	if !found || !isHex {
		return badRow(p.lines.number, `expected "0xKEY ==> 0xVALUE", as "ldb dump --hex" prints, but found %.40q`, line)
	}
	var keyErr, valueErr error
	p.row.Key, keyErr = hex.AppendDecode(p.row.Key[:0], key)
	p.row.Value, valueErr = hex.AppendDecode(p.row.Value[:0], value)
	if keyErr != nil || valueErr != nil {
		return badRow(p.lines.number, "the key or the value is not pairs of hexadecimal digits")
	}
	return nil
}
