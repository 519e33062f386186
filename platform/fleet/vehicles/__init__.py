"""The cars: enrolment, their tokens, and what they last reported."""
