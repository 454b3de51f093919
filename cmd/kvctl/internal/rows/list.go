package rows

import "bytes"

// keyParser reads the format Lines. Any text is a key, so it watches for files of another kind.
type keyParser struct {
	lines *lineReader
	opts  *Options

	keys int64
	// marked is the lines that only a table would have, and delimited those that a table might have.
	spaced, json, dump, marked, delimited doubt
}

func (p *keyParser) next() (Row, int64, error) {
	key, err := p.lines.nextText()
	for err == nil && p.opts.Trim {
		key = bytes.TrimSpace(key)
		if len(key) > 0 {
			break
		}
		key, err = p.lines.nextText()
	}
	if err != nil {
		return Row{}, 0, err
	}
	p.judge(key)
	if p.opts.Decode != nil {
		key, err = p.opts.Decode(string(key))
		if err != nil {
			return Row{}, 0, &BadRow{p.lines.number, err}
		}
	}
	return Row{Key: key}, p.lines.number, nil
}

func (p *keyParser) judge(key []byte) {
	p.keys++
	line := p.lines.number
	if hasSpaceAround(key) {
		p.spaced.addBytes(line, key)
	}
	if p.opts.SurelyLines || !hasPunctuation(key) {
		return
	}
	first, last := key[0], key[len(key)-1]
	switch {
	case (first == '{' || first == '[') && (len(key) == 1 || holds(key, '"')):
		p.json.addBytes(line, key)
	case bytes.HasPrefix(key, []byte("0x")) && bytes.Contains(key, []byte(" ==> 0x")):
		p.dump.addBytes(line, key)
	case first == '"' || last == ',' || last == ';' || holds(bytes.TrimSpace(key), '\t'):
		p.marked.addBytes(line, key)
	case holds(key, ',') || holds(key, ';') || holds(key, '|'):
		p.delimited.addBytes(line, key)
	}
}

// punctuation is the bytes that tables, JSON and dumps have. One pass for them spares most keys the other checks.
var punctuation = [256]bool{'{': true, '[': true, '"': true, ',': true, ';': true, '|': true, '>': true, '\t': true}

func hasPunctuation(key []byte) bool {
	for _, c := range key {
		if punctuation[c] {
			return true
		}
	}
	return false
}

func holds(text []byte, c byte) bool { return bytes.IndexByte(text, c) >= 0 }

func (p *keyParser) summarize() {
	const (
		asTable = "each whole line is a key, but the text looks like a table"
		toTable = "To read a column, give --key NAME and --format csv or tsv; to keep whole lines, --format lines"
	)
	switch {
	case p.json.count > 0:
		p.json.report(p.opts, "each whole line is a key, but the text looks like JSON", "To read a field, give --key NAME and --format jsonl; to keep whole lines, --format lines")
	case p.dump.count > 0:
		p.dump.report(p.opts, "each whole line is a key, but the text looks like an ldb dump", "To read its keys, give --format ldb; to keep whole lines, --format lines")
	case p.marked.count > 0:
		p.marked.report(p.opts, asTable, toTable)
	case 2*p.delimited.count > p.keys:
		p.delimited.report(p.opts, asTable, toTable)
	}
	reportSpacedKeys(&p.spaced, p.opts)
}
