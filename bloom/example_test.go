package bloom_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/tamisdb/tamis/bloom"
)

func Example() {
	f, err := bloom.New(1_000_000, 0.01) // room for a million keys, at 1% false positives
	if err != nil {
		log.Fatal(err)
	}
	f.Add([]byte("apple"))
	fmt.Println(f.MayContain([]byte("apple"))) // true: maybe
	fmt.Println(f.MayContain([]byte("pear")))  // false: surely never added
	// Output:
	// true
	// false
}

func ExampleShapeForRate() {
	for _, layout := range []bloom.Layout{bloom.Classic, bloom.OneLine} {
		shape, err := bloom.ShapeForRate(layout, 100_000_000, 0.01)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%v: %.0f MB, %d probes\n", layout, float64(shape.Bits)/8e6, shape.Probes)
	}
	// Output:
	// classic: 120 MB, 7 probes
	// one-line: 124 MB, 6 probes
}

func ExampleShapeForBytes() {
	shape, err := bloom.ShapeForBytes(bloom.Classic, 10_000_000, 12_500_000)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d probes, %.2f%%\n", shape.Probes, 100*shape.ExpectedRate(shape.Keys))
	fmt.Printf("%.1f million keys at 0.1%%\n", float64(shape.Capacity(0.001))/1e6)
	// Output:
	// 7 probes, 0.82%
	// 6.7 million keys at 0.1%
}

func ExampleFilter_Merge() {
	all, err := bloom.New(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	part, err := bloom.NewWithShape(all.Shape())
	if err != nil {
		log.Fatal(err)
	}
	part.AddAll([][]byte{[]byte("apple"), []byte("plum")})
	if err := all.Merge(part); err != nil {
		log.Fatal(err)
	}
	fmt.Println(all.MayContainAll(nil, [][]byte{[]byte("plum"), []byte("pear")}))
	// Output: [true false]
}

func ExampleRead() {
	saved, err := bloom.NewCounting(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	saved.Add([]byte("apple"))
	var file bytes.Buffer
	if _, err := saved.WriteTo(&file); err != nil {
		log.Fatal(err)
	}

	set, err := bloom.Read(&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Info().Kind, set.Info().Keys, set.MayContain([]byte("apple")))
	// Output: counting 1 true
}

func ExampleCounting() {
	f, err := bloom.NewCounting(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	f.Add([]byte("ada"))
	f.Add([]byte("ada"))
	for range 2 {
		f.Delete([]byte("ada"))
		fmt.Println(f.MayContain([]byte("ada")))
	}
	// Output:
	// true
	// false
}

func ExampleCuckoo() {
	c, err := bloom.NewCuckoo(1000, 0.001)
	if err != nil {
		log.Fatal(err)
	}
	if err := c.Add([]byte("apple")); err != nil {
		log.Fatal(err) // it is full
	}
	fmt.Println(c.Delete([]byte("apple")), c.MayContain([]byte("apple")))
	// Output: true false
}

func ExampleGrowing() {
	g, err := bloom.NewGrowing(100, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	for n := range 100_000 {
		g.Add(fmt.Append(nil, n))
	}
	fmt.Println(g.Info().ExpectedRate < 0.01)
	// Output: true
}

func ExampleRotating() {
	recent, err := bloom.NewRotating(1000, 0.01, 2)
	if err != nil {
		log.Fatal(err)
	}
	recent.Add([]byte("apple"))
	for range 2 {
		recent.Rotate() // in a real program, on a time.Ticker
		fmt.Println(recent.MayContain([]byte("apple")))
	}
	// Output:
	// true
	// false
}
