"""Invented words for the simulation. No real person, firm or event is named."""

# category -> subcategory -> (who, what)
TOPICS = {
    "sports": {
        "soccer": ("Striker Keeper Coach Captain", "goal penalty league cup"),
        "tennis": ("Champion Rookie Veteran Umpire", "serve match court trophy"),
    },
    "finance": {
        "markets": ("Investor Trader Broker Analyst", "stocks bonds shares profit"),
        "housing": ("Landlord Buyer Builder Lender", "rent mortgage homes loan"),
    },
    "health": {
        "medicine": ("Doctor Nurse Surgeon Clinic", "vaccine therapy drug cure"),
        "fitness": ("Trainer Runner Gym Cyclist", "workout diet yoga muscle"),
    },
    "food": {
        "recipes": ("Chef Baker Cook Grandma", "soup bread pasta cake"),
        "drinks": ("Brewer Vineyard Cafe Bar", "coffee wine tea beer"),
    },
    "travel": {
        "flights": ("Pilot Airline Airport Crew", "route tickets luggage jet"),
        "hotels": ("Resort Hotel Guest Tourist", "beach suite island pool"),
    },
    "music": {
        "concerts": ("Band Singer Choir Orchestra", "tour festival stage show"),
        "albums": ("Rapper Producer Composer Label", "album song record single"),
    },
}

# From the dullest to the most inviting.
VERBS = ["notes", "plans", "finds", "reveals"]

_FILLER = """after before amid despite local new old early late rare quiet busy second final winter summer city
town coast north south week season today again report debate change delay surprise record return"""
FILLER = _FILLER.split()
