"""Links to trainings that cost little."""

QUICK = "data=sine&width=8&samples=300&epochs=6&seeds=2"
ENDLESS = "data=sine&width=8&samples=300&epochs=10000&patience=0&seeds=2&pace=200"
