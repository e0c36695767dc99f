module example.com/probe

go 1.26.0

require trimtab.dev/trimtab v0.1.0

replace trimtab.dev/trimtab => ../../../guest-sdk/go
