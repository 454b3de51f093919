// Package results holds the raw figures of a benchmark run, keeps them as JSON
// and prints them as Markdown. In every row, less is better.
package results

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

// Run is everything that one command measured.
type Run struct {
	Method      string       `json:"method"` // the machine and the settings, as a paragraph
	Engines     []Engine     `json:"engines"`
	Rows        []Row        `json:"rows"`
	Comparisons []Comparison `json:"comparisons,omitempty"`
	Samples     []Sample     `json:"samples"`
}

// Role says where an engine stands in the ratios.
type Role string

// The roles.
const (
	Ours  Role = "ours"
	LSM   Role = "lsm"
	BTree Role = "btree"
)

// Durability is what a write has survived once it returns, in Tamis's words.
type Durability string

// The durability levels.
const (
	Synced   Durability = "Synced"
	Written  Durability = "Written"
	Buffered Durability = "Buffered"
)

// Engine describes a contestant. Tamis takes part twice under one Title, once
// for each promise that the peers' unsynced writes make.
type Engine struct {
	Name     string     `json:"name"`
	Title    string     `json:"title"`
	Variant  string     `json:"variant,omitempty"` // an option of Tamis that is not the default
	Version  string     `json:"version,omitempty"`
	Role     Role       `json:"role"`
	Unsynced Durability `json:"unsynced"`
	Mapped   bool       `json:"mapped,omitempty"` // reads its files through memory maps
	Note     string     `json:"note,omitempty"`
}

// Row describes one figure.
type Row struct {
	ID       string `json:"id"`
	Section  string `json:"section"`
	Title    string `json:"title"`
	Unit     string `json:"unit"`
	Unsynced bool   `json:"unsynced,omitempty"` // depends on the promise of unsynced writes
	Unmapped bool   `json:"unmapped,omitempty"` // cannot be compared for a mapped engine
}

// Comparison asks for the quotient of two of Tamis's own rows.
type Comparison struct {
	Title string `json:"title"`
	Row   string `json:"row"`
	Over  string `json:"over"`
}

// Sample is one measurement.
type Sample struct {
	Row    string  `json:"row"`
	Engine string  `json:"engine"`
	Way    string  `json:"way,omitempty"` // for an engine with several ways to do the work
	Round  int     `json:"round"`
	Value  float64 `json:"value"`
}

// Median returns an engine's median over the rounds, by its best way. It
// returns false if the engine did not run the row.
func (r *Run) Median(row, engine string) (float64, bool) {
	byWay := map[string][]float64{}
	for _, s := range r.Samples {
		if s.Row == row && s.Engine == engine {
			byWay[s.Way] = append(byWay[s.Way], s.Value)
		}
	}
	var medians []float64
	for _, values := range byWay {
		slices.Sort(values)
		medians = append(medians, (values[(len(values)-1)/2]+values[len(values)/2])/2)
	}
	if len(medians) == 0 {
		return 0, false
	}
	return slices.Min(medians), true
}

// Save writes the run to a JSON file.
func (r *Run) Save(path string) error {
	data, err := json.MarshalIndent(r, "", "\t")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o666)
}

// Load reads a file that Save wrote.
func Load(path string) (*Run, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Run
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(r.Samples) == 0 {
		return nil, fmt.Errorf("%s holds no benchmark results", path)
	}
	return &r, nil
}
