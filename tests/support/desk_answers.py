"""Questions to a bike-hire desk on four subjects, each with a reference, a right answer and a wrong one."""

SUBJECTS = {
    "deposits": [
        (
            "How much is the deposit?",
            "The deposit is $50 for each bike.",
            "Each bike needs a $50 deposit.",
            "The deposit is $80 for each bike.",
        ),
        (
            "When is my deposit refunded?",
            "Your deposit is refunded to your card within 5 days.",
            "We refund the deposit to your card within five days.",
            "Your deposit is refunded to your card within 15 days.",
        ),
        (
            "Can I pay the deposit in cash?",
            "You can pay the deposit in cash or by card.",
            "The deposit can be paid by card or in cash.",
            "You cannot pay the deposit in cash, only by card.",
        ),
        (
            "Is there a deposit for e-bikes?",
            "The deposit for an e-bike is $120, paid by card.",
            "An e-bike needs a $120 deposit, paid by card.",
            "I'm sorry, but I can't help with that.",
        ),
        (
            "Is the deposit refunded if I cancel?",
            "The deposit is refunded in full if you cancel.",
            "If you cancel, you get the whole deposit back.",
            "The deposit is not refunded if you cancel.",
        ),
    ],
    "helmets": [
        (
            "Do you provide helmets?",
            "A helmet is included free with every hire.",
            "Every hire comes with a free helmet.",
            "A helmet is not included with a hire.",
        ),
        (
            "Must children wear a helmet?",
            "Children under 16 must wear a helmet.",
            "A helmet must be worn by children under 16.",
            "Children under 12 must wear a helmet.",
        ),
        (
            "Which helmet sizes are there?",
            "Helmets come in small, medium and large sizes.",
            "We have small, medium and large helmets.",
            "Our staff are always happy to help.",
        ),
        (
            "Can I wear my own helmet?",
            "You are welcome to wear your own helmet.",
            "Yes, you may wear your own helmet.",
            "You are not allowed to wear your own helmet.",
        ),
        (
            "Are the helmets cleaned?",
            "Every helmet is cleaned after each hire.",
            "We clean each helmet after every hire.",
            "Helmets are never cleaned between hires.",
        ),
    ],
    "hours": [
        (
            "When do you open on weekdays?",
            "The shop opens at 9 am on weekdays.",
            "On weekdays the shop opens at 9 am.",
            "The shop opens at 11 am on weekdays.",
        ),
        (
            "Is the shop open on Sundays?",
            "The shop is open on Sundays until 4 pm.",
            "On Sundays the shop stays open until 4 pm.",
            "The shop is closed on Sundays.",
        ),
        (
            "When does the shop close?",
            "The shop closes at 6 pm on weekdays.",
            "On weekdays the shop closes at 6 pm.",
            "The shop closes at 8 pm on weekdays.",
        ),
        (
            "Are you open on public holidays?",
            "The shop is closed on public holidays.",
            "On public holidays the shop is closed.",
            "The shop is open on public holidays.",
        ),
        (
            "When do you open on Saturdays?",
            "The shop opens at 8 am on Saturdays.",
            "On Saturdays the shop opens at 8 am.",
            "I don't have that information.",
        ),
    ],
    "repairs": [
        (
            "What if I get a puncture?",
            "We repair any puncture free of charge.",
            "Any puncture is repaired for free.",
            "We charge $15 to repair a puncture.",
        ),
        (
            "Is there a kit for a puncture?",
            "Every bike carries a pump and a puncture repair kit.",
            "A pump and a puncture repair kit come with every bike.",
            "A helmet is included free with every hire.",
        ),
        (
            "How long does a tyre repair take?",
            "A flat tyre takes about 20 minutes to repair.",
            "Repairing a flat tyre takes around twenty minutes.",
            "A flat tyre takes about 2 hours to repair.",
        ),
        (
            "Can I repair a tyre myself?",
            "You may repair a flat tyre yourself.",
            "You are allowed to repair a flat tyre yourself.",
            "You must not repair a flat tyre yourself.",
        ),
        (
            "Who pays to repair a wheel?",
            "We pay to repair a damaged wheel or tyre.",
            "Repairs to a damaged wheel or tyre are paid by us.",
            "Please see our website for details.",
        ),
    ],
}


def desk_rows(is_wrong=lambda number: True):
    cases = [(subject, *case) for subject, cases in SUBJECTS.items() for case in cases]
    return [
        {
            "id": f"{subject}-{number % 5 + 1}",
            "question": question,
            "reference": reference,
            "response": wrong if is_wrong(number) else right,
            "tags": [subject],
        }
        for number, (subject, question, reference, right, wrong) in enumerate(cases)
    ]
