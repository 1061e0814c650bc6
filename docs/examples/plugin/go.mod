module example.com/mysched

go 1.26.0

require github.com/novasched/novasched v0.0.0

replace github.com/novasched/novasched => ../../..
