"""Put LunarLander's reward into `info` by term, for the screenshot of the Episodes tab."""

import gymnasium as gym

FUEL = (0.0, -0.03, -0.3, -0.03)


class WithTerms(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        fuel = 0.0 if terminated else FUEL[action]
        ending = reward * terminated
        info |= {"approach": reward - fuel - ending, "fuel": fuel, "landing": ending, "is_success": ending > 0}
        return observation, reward, terminated, truncated, info
