"""The rules that several libraries' versions of a game share, in words for a player."""

STONES = (
    "The players take turns to place a stone on an empty point. Stones of one colour that touch "
    "along a row or a column form a chain, and the empty points next to it are its liberties."
)
GO = (
    f"This is Go. {STONES} A move captures the opponent's chains that it leaves with no liberty. "
    "Suicide is illegal, and so is retaking a ko at once. A player may pass, and two passes in a "
    "row end the game. Each then scores their stones and the empty points that only they "
    "surround. Every stone counts as alive, so capture dead ones before you pass."
)
HEX = (
    "This is Hex. The players take turns to place a stone on an empty cell. A cell touches those "
    "beside it in its row and its column, and those to its upper right and lower left: b2 touches "
    "a2, c2, b1, b3, c1 and a3. The first player wins by joining the top and bottom edges with a "
    "chain of stones, and the second by joining the left and right edges."
)
CHESS = (
    "This is chess, by the standard rules. Moves are in standard algebraic notation, such as Nf3, "
    "exd5, O-O or e8=Q. White's pieces are shown in capitals."
)
CONNECT_FOUR = (
    "This is Connect Four. The players take turns to drop a disc into a column, where it falls to "
    "the lowest empty cell. Four of your discs in a row, a column or a diagonal win. A full board "
    "is a draw."
)
TIC_TAC_TOE = (
    "This is tic-tac-toe. The players take turns to mark an empty square. Three of your marks in "
    "a row, a column or a diagonal win. A full board is a draw."
)
LEDUC = (
    "This is Leduc hold'em, a poker game with six cards: two jacks, two queens and two kings. "
    "Each player gets one private card. A round of betting follows, then one public card, and "
    "then a second round. A raise is 2 chips in the first round and 4 in the second, with at most "
    "two in a round. A player who folds loses the pot. At the showdown a pair with the public "
    "card wins, and else the higher card. Win as many chips as you can."
)
HANABI = (
    "This is Hanabi, in which all players work together. You see every hand but your own. The aim "
    "is to build a firework of each colour, by playing its cards in rising order from 1. Each "
    "card played so scores a point. Any other card that is played costs a life token, and losing "
    "the last one ends the game with no points. On your turn you play a card, or discard one to "
    "regain an info token, or spend an info token to reveal to another player all their cards of "
    "one colour or one rank. A card that leaves a hand is replaced from the deck, and when that "
    "is empty each player has one more turn. Your hand is listed first, from card 0 down, and "
    "then that of player +1, who moves next. Each line has the card (XX if you cannot see it), "
    "what its holder was told of it, and the colours and ranks that it may still have."
)
