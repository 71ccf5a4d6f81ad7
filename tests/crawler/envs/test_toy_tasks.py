import gymnasium
import numpy as np


def test_maze_goal_moves():
    env = gymnasium.make("crawler:MovingGoalMaze-v0", move_at=9)

    def compute_return(moves):
        env.reset()
        return sum(env.step("urdl".index(move))[1] for move in moves)

    assert [
        compute_return("llluuuuuu"),
        compute_return("llluuuuuu"),
        compute_return("rrruuuuuu"),
    ] == [1, 0, 1]


def test_hidden_object_is_caught_by_extrapolation():
    env, catch_count = gymnasium.make("crawler:HiddenCatch-v0").unwrapped, 0
    for seed in range(100):
        observation, done = env.reset(seed=seed)[0], False
        _, y, x_velocity, y_velocity, _ = env.state
        final_y = 1 - abs(1 - abs(y + y_velocity * np.ceil(1 / x_velocity)))
        while not done:
            move = 1 + int(np.clip(round((final_y - observation[3]) / 0.1), -1, 1))
            observation, reward, done, _, _ = env.step(move)
        assert observation[:3].tolist() == [0, 0, 0.5]
        catch_count += reward
    assert catch_count == 100
