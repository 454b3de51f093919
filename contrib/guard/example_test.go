package guard_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/tamisdb/tamis/contrib/guard"
)

func Example() {
	ctx := context.Background()
	var users sync.Map // stands for a database

	// For several servers, pass Options with a Mode, a Name and Redis.
	g, err := guard.New(func(_ context.Context, add func(key []byte)) error {
		for name := range users.Range {
			add([]byte(name.(string)))
		}
		return nil
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()
	if err := g.Rebuild(ctx); err != nil { // optional: waits for a filter
		log.Fatal(err)
	}

	users.Store("admin", true) // the source first, then the guard
	if err := g.Add(ctx, []byte("admin")); err != nil {
		log.Fatal(err)
	}

	for _, name := range []string{"admin", "nobody"} {
		found, err := g.Lookup(ctx, []byte(name), func() (bool, error) {
			fmt.Println("asking the database for", name)
			_, found := users.Load(name)
			return found, nil
		})
		fmt.Println(name, found, err)
	}
	// Output:
	// asking the database for admin
	// admin true <nil>
	// nobody false <nil>
}

// This example needs a Redis server, so it is compiled but not run.
func Example_severalServers() {
	ctx := context.Background()
	id := []byte("admin")
	// These two stand for your database.
	forEachID := func(context.Context, func(id []byte)) error { return nil }
	queryDatabase := func(context.Context, []byte) (bool, error) { return false, nil }

	scan := func(ctx context.Context, add func(key []byte)) error { return forEachID(ctx, add) }
	g, err := guard.New(scan, &guard.Options{
		Mode:  guard.Broadcast,
		Name:  "users", // the same on every server
		Redis: &redis.UniversalOptions{Addrs: []string{"127.0.0.1:6379"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()

	found, err := g.Lookup(ctx, id, func() (bool, error) { return queryDatabase(ctx, id) })
	fmt.Println(found, err)

	// Commit the key to the database first, and report success only after Add.
	err = g.Add(ctx, id)
	fmt.Println(err)
}
