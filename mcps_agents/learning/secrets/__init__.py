"""Learning a game with secrets. It only resets and steps the env, as any player could."""
