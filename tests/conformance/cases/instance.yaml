every run has a new one:
  - reconcile: [{op: instance, ok: 1}, {op: instance, ok: 2}]
  - reconcile: [{op: instance, ok: 1}]

randomness differs in every run, and after a restart:
  - distinct: {primaries: 100, step: {op: random}}

randomness differs within a run:
  - reconcile: [{op: random}, {op: random, ok: {$not: {$same: /0/ok}}}]

the clock tells today's time, and moves across a sleep:
  - reconcile:
      - {op: now, ok: {$since: $started}}
      - {op: sleep, ms: 20}
      - {op: now, ok: {$not: {$same: /0/ok}}}

it has no environment and no files:
  - reconcile: [{op: ambient, ok: {variables: 0, files: 0}}]
